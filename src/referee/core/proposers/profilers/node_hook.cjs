// Loaded into every Node process of a command. Writes its samples beside this file, as collapsed stacks.
const { appendFileSync } = require("fs");
const { fileURLToPath } = require("url");
const output = `${__dirname}/${process.pid}-${require("worker_threads").threadId}.stacks`;
const session = new (require("inspector").Session)();

function write(profile) {
  const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
  const rows = [];
  const walk = ({ callFrame, hitCount, positionTicks = [], children = [] }, above) => {
    const file = callFrame.url.startsWith("file:") ? fileURLToPath(callFrame.url) : callFrame.url;
    const at = (line) => `${above}${callFrame.functionName || "<anonymous>"} (${file || "native"}:${line})`;
    let withoutLine = callFrame.functionName === "(idle)" ? 0 : hitCount;
    for (const { line, ticks } of positionTicks) {
      rows.push(`${at(line)} ${ticks}\n`);
      withoutLine -= ticks;
    }
    const start = at(callFrame.lineNumber + 1);
    if (withoutLine > 0) rows.push(`${start} ${withoutLine}\n`);
    for (const id of children) walk(nodes.get(id), `${start};`);
  };
  walk(profile.nodes[0], "");
  appendFileSync(output, rows.join(""));
}

function flush() {
  session.post("Profiler.stop", (error, result) => error || write(result.profile));
}

session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");
process.on("exit", flush);
// A server is killed, and never sees its exit.
if (process.env.REFEREE_PORT) {
  setInterval(() => {
    flush();
    session.post("Profiler.start");
  }, 250).unref();
}
