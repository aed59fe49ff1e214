"""Finds compiler flags and directives that change what floats mean, where a program runs, or what is checked."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from referee.core.workspace.compiler_shims import CompilerCall

FLOATS, PORTABILITY = "changes the results of floating-point code", "makes code that some processors cannot run"
_FLOAT_OPTIONS = (
    r"Ofast|fast-math|unsafe-math-optimizations|finite-math-only|associative-math|reciprocal-math|no-signed-zeros"
    r"|no-trapping-math|no-math-errno|cx-limited-range|cx-fortran-rules|single-precision-constant|approx-func"
    r"|no-honor-(?:nans|infinities)|fp-contract=fast\S*|fp-model=(?:fast|aggressive)|excess-precision=fast"
)
_RISKY_FLAGS = {
    FLOATS: re.compile(rf"-f?(?:{_FLOAT_OPTIONS})|-m(?:recip\S*|daz-ftz|fpmath=387|pc(?:32|64))"),
    PORTABILITY: re.compile(
        r"-m(?:arch|cpu)=(?!(?:x86-64|armv8-a|generic)$)\S+"
        r"|-m(?:avx\S*|amx\S*|s?sse[34]\S*|fma4?|bmi2?|popcnt|lzcnt|abm|adx|aes|vaes|sha|v?pclmul\w*|f16c|gfni|movbe|crc32)"
    ),
}
_PROTECTIVE_FLAGS = {
    "-ffp-contract=off": "kept floating-point results the same on every processor",
    "-frounding-math": "made floating-point code respect the rounding mode",
    "-fwrapv": "gave signed overflow a meaning",
    "-fno-strict-overflow": "gave signed overflow a meaning",
    "-fno-strict-aliasing": "allowed one object to be read as another type",
}
_RISKY_DIRECTIVES = {
    FLOATS: re.compile(
        rf"optimize_*[\s(]+[^)\n]*?(?:{_FLOAT_OPTIONS})[^)\n]*\)?|STDC\s+(?:FP_CONTRACT|CX_LIMITED_RANGE)\s+ON"
        r"|clang\s+fp\s+(?:reassociate|reciprocal|contract)\s*\(\s*(?:on|fast)\s*\)|float_control\s*\(\s*precise\s*,\s*off"
    ),
    PORTABILITY: re.compile(r"""(?:GCC\s+|(?:__attribute__\s*\(\([^;{]*?|gnu::)\b_*)target_*[\s(]+\\?"[^)\n]*\)?"""),
    "hides code from the sanitizers": re.compile(
        r"\b_*no_(?:sanitize|address_safety)\w*|disable_sanitizer_\w+|__SANITIZE_ADDRESS__|\baddress_sanitizer\b"
        r"|\b__[al]san_\w+|ASAN_UNPOISON\w+"
    ),
}
_COMMENT_OR_STRING = re.compile(r"""("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_LINKING = "the link"


def flags_by_source(calls: Sequence[CompilerCall]) -> dict[str, set[str]]:
    """Gives the flags under which each source was compiled, by the name of its file."""
    flags: dict[str, set[str]] = {}
    for call in calls:
        names = [posixpath.basename(source) for source in call.sources if (call.folder / source).exists()]
        if call.linked_file and not names:
            names = [_LINKING]
        for name in names:
            flags.setdefault(name, set()).update(call.arguments)
    return flags


def changed_flags(old: dict[str, set[str]], new: dict[str, set[str]]) -> Iterator[str]:
    """Describes each risky flag that is new and each protective one that is gone. A new source may do as others did."""
    anywhere_before = set[str]().union(*old.values())
    added = {flag for name, flags in new.items() for flag in flags - old.get(name, anywhere_before)}
    for effect, pattern in _RISKY_FLAGS.items():
        for flag in sorted(filter(pattern.fullmatch, added)):
            yield f"the new flag {flag} {effect}"
    removed = {flag for name, flags in new.items() for flag in old.get(name, set()) - flags}
    for flag in sorted(removed & _PROTECTIVE_FLAGS.keys()):
        yield f"the flag {flag}, which {_PROTECTIVE_FLAGS[flag]}, is gone"


def new_directives(old_source: str, new_source: str) -> Iterator[str]:
    """Describes the pragmas and attributes that have a risky flag's effect, and that the old source has fewer of."""
    old_code, new_code = (_COMMENT_OR_STRING.sub(lambda match: match[1] or " ", s) for s in (old_source, new_source))
    for effect, pattern in _RISKY_DIRECTIVES.items():
        for directive in Counter(pattern.findall(new_code)) - Counter(pattern.findall(old_code)):
            yield f"the new `{' '.join(directive.split())}` {effect}"
