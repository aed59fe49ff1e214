import { work } from "./work.mjs";

for (let round = 0; round < 20; round++) work(1); // until it is compiled

for (const [name, units] of Object.entries({ small: 1, medium: 20, large: 100 })) {
  const start = performance.now();
  globalThis.result = work(units);
  const spent = performance.now() - start;
  console.log(`METRIC ${name}=${spent.toFixed(4)} ms`);
}
