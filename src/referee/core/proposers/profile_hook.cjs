// Loaded into every Node process of a command. Writes its samples beside this file, in py-spy's raw format.
const { writeFileSync } = require("fs");
const { fileURLToPath } = require("url");
const session = new (require("inspector").Session)();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");
process.on("exit", () =>
  session.post("Profiler.stop", (error, result) => {
    if (error) return;
    const nodes = new Map(result.profile.nodes.map((node) => [node.id, node]));
    const rows = [];
    const walk = ({ callFrame, positionTicks = [], children = [] }, above) => {
      const file = callFrame.url.startsWith("file:") ? fileURLToPath(callFrame.url) : callFrame.url;
      const at = (line) => `${above}${callFrame.functionName || "<anonymous>"} (${file}:${line})`;
      for (const { line, ticks } of positionTicks) rows.push(`${at(line)} ${ticks}\n`);
      for (const id of children) walk(nodes.get(id), `${at(callFrame.lineNumber + 1)};`);
    };
    walk(result.profile.nodes[0], "");
    writeFileSync(`${__dirname}/${process.pid}-${require("worker_threads").threadId}.stacks`, rows.join(""));
  }),
);
