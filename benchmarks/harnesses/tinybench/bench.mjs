import { Bench } from "tinybench";
import { work } from "./work.mjs";

// The limits that `referee init` suggests: tinybench takes none from the command line.
const bench = new Bench({ time: 100, iterations: 1, warmupTime: 20, warmupIterations: 1 });
for (const [name, units] of Object.entries({ small: 1, medium: 20, large: 100 })) {
  bench.add(name, () => {
    globalThis.result = work(units);
  });
}
await bench.run();
console.table(bench.table());
