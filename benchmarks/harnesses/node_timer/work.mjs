const SCALE = 1000;

// A unit takes about a millisecond.
export function work(units) {
  let state = 1;
  for (let step = units * 450 * SCALE; step > 0; step--) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
  }
  return state;
}
