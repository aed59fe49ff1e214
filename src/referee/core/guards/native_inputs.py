"""The inputs that a build with sanitizers runs, the likeliest to show a fault first."""

import itertools
import re
from collections.abc import Iterable, Iterator

from referee.core.behaviour.calls import Call, key, replaced, round_robin, values
from referee.core.behaviour.value_variation import TOKEN_LENGTHS
from referee.core.guards.context import GuardContext
from referee.core.guards.stretched_calls import stretches

LIKELIEST = 60
MOST_INVENTED, SAMPLE = 1500, 12
SLOWDOWN = 20
STRETCH_FACTORS = (40, 1100)
LARGEST_INPUT = 500_000
_TOKEN_KINDS = (r"[0-9]+", r"[^\W\d]+", r"\s+", r"[^\w\s]")


def compared(context: GuardContext) -> Iterator[Call]:
    """Yields the recorded inputs, and then the variations on which the results were found the same."""
    search = context.search
    recorded = [*search.reaching, *round_robin(context.corpus.calls)]
    variations = context.random.sample(search.agreed, len(search.agreed))
    return _distinct([*recorded, *search.discovered_calls, *variations])


def invented(context: GuardContext) -> Iterator[Call]:
    """Takes turns between long tokens, early ends, large inputs and the search's own variations."""
    calls = context.sample(SAMPLE, longest=1.0)
    settings = context.config.same_behaviour
    if not calls or (settings and settings.variations == 0):
        return iter(())
    kinds = (_with_long_tokens(context, calls), _cut_short(context, calls), _stretched(calls), _varied(context))
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*kinds))
    return itertools.islice(_distinct(filter(None, in_turns)), MOST_INVENTED)


def _distinct(calls: Iterable[Call]) -> Iterator[Call]:
    seen = set()
    for call in calls:
        text = key(call)
        if hash(text) not in seen:
            seen.add(hash(text))
            yield call | {"limit": 3.0 + SLOWDOWN * call.get("seconds", 0.0)}


def _texts(calls: list[Call]) -> list[tuple[Call, tuple[str | int, ...], str]]:
    places = [(call, *place) for call in calls for place in itertools.islice(values(call), 20)]
    return [(call, path, value) for call, path, value in places if isinstance(value, str) and value]


def _with_long_tokens(context: GuardContext, calls: list[Call]) -> Iterator[Call]:
    """One token is stretched at a time, since a program may stop at the first that it finds too long."""
    texts = _texts(calls)
    for length in (*reversed(TOKEN_LENGTHS), *TOKEN_LENGTHS) * 4:
        for pattern in _TOKEN_KINDS:
            with_token = [place for place in texts if re.search(pattern, place[2])]
            for call, path, text in context.random.sample(with_token, min(len(with_token), 2)):
                token = context.random.choice(list(itertools.islice(re.finditer(pattern, text), 500)))
                yield replaced(call, path, text[: token.start()] + (token[0] * length)[:length] + text[token.end() :])


def _cut_short(context: GuardContext, calls: list[Call]) -> Iterator[Call]:
    """Code that reads ahead goes past the end of an input that ends in the middle of a token."""
    texts = _texts(calls)
    for _ in range(MOST_INVENTED // 4 if texts else 0):
        call, path, text = context.random.choice(texts)
        yield replaced(call, path, text[: context.random.randrange(len(text))])


def _stretched(calls: list[Call]) -> Iterator[Call]:
    for call in calls:
        for stretch in stretches(call):
            factors = [factor for factor in STRETCH_FACTORS if factor * stretch.bytes_per_factor <= LARGEST_INPUT]
            yield from map(stretch.by, factors[-1:])


def _varied(context: GuardContext) -> Iterator[Call]:
    for _ in range(MOST_INVENTED // 100):
        yield from context.search.invented_calls(50)
