"""Has a harness run only some of its rows."""

import re
import shlex

_PYTEST_NAME = re.compile(r"[\w\[\].:/+-]+", re.ASCII)
_GO_FLAG = re.compile(r"""(?<=\s)--?bench[= ](?:'[^']*'|"[^"]*"|[^\s;&|]+)""")


def narrowed(command: str, format: str, rows: list[str]) -> str | None:
    """Gives a command that runs at least these rows, or None if the harness has no filter that is safe to use."""
    if format == "pytest-benchmark" and all(map(_PYTEST_NAME.fullmatch, rows)):
        option = shlex.quote(f" -k '{' or '.join(rows)}'")
        return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS"{option}; {command}'
    if format == "google-benchmark":
        names = "|".join(re.sub(r"[][.^$*+?(){}|\\]", r"\\\g<0>", row) for row in rows)
        return f"export BENCHMARK_FILTER={shlex.quote(f'^({names})$')}; {command}"
    tops = [re.sub(r"/.*|-\d+$", "", row) for row in rows]
    if format == "go" and all(map(str.isidentifier, tops)) and len(_GO_FLAG.findall(command)) == 1:
        return _GO_FLAG.sub(f"-bench='^({'|'.join(sorted(set(tops)))})$'", command)
    return None
