constexpr long SCALE = 1000;

// A unit takes about a millisecond.
unsigned work(long units) {
  unsigned state = 1;
  for (long step = units * 450 * SCALE; step > 0; step--) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  return state;
}
