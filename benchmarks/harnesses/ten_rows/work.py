SCALE = 1000


def steady(units, scale=1000):
    """A unit takes about a millisecond."""
    state = 1
    for _ in range(units * 12 * scale):
        state = (state * 75 + 74) % 65537
    return state


def scaled(units):
    return steady(units, SCALE)
