SCALE = 1000


def work(units):
    """A unit takes about a millisecond."""
    state = 1
    for _ in range(units * 12 * SCALE):
        state = (state * 75 + 74) % 65537
    return state
