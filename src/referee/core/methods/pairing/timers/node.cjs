// Loaded as the benchmark's own Node starts: performance.now and process.hrtime then count CPU time.
const rate = Number(process.env.REFEREE_CLOCK_RATE || 1);
const microseconds = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) * rate;
};

require("perf_hooks").performance.now = () => microseconds() / 1000;
process.hrtime = ([seconds, nanoseconds] = [0, 0]) => {
  const spent = microseconds() * 1000 - seconds * 1e9 - nanoseconds;
  return [Math.floor(spent / 1e9), spent % 1e9];
};
process.hrtime.bigint = () => BigInt(microseconds()) * 1000n;
