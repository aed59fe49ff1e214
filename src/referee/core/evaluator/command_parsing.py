"""Finds the files that a shell command names, and which of them it executes. A reading of the text, not a proof."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Callable, Container, Iterator

_INTERPRETER = re.compile(
    r"python[\d.]*|pypy[\d.]*|(ba|z|da)?sh|source|\.|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|julia|Rscript|elixir"
    r"|java|run|pytest|py\.test|test|bench|jest|vitest|mocha|rspec"
)
_SEPARATOR = re.compile(r"[;&|()\n]+")
_PREFIX = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?|(/usr/bin/)?(env|time)|exec|nice|timeout|if|then|do|else|!|\{")
_BUILT_IN = """
alias break cd command continue declare done echo exit export false fi for elif hash kill let local popd printf pushd
pwd read readonly return set shift shopt test trap true type typeset ulimit umask unset until wait while
""".split()  # noqa: SIM905
# From here on, a word in a program's place may be something else, or be looked for somewhere else.
_UNCLEAR = re.compile(r"<<|[(`]|\[\[|PATH=|(^|[\s;&|])(source|\.|eval|case|function) +[^\s;&|-]")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "justfile")


def simple_commands(command: str) -> Iterator[list[str]]:
    for line in command.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        words: list[str] = []
        try:
            for word in lexer:
                if _SEPARATOR.fullmatch(word):
                    yield words
                    words = []
                else:
                    words.append(word)
        except ValueError:
            pass  # a quote that closes on a later line
        yield words


def unprefixed(words: list[str]) -> list[str]:
    """From the program on: without settings, `time`, `nice` and the like."""
    return list(itertools.dropwhile(_PREFIX.fullmatch, words))


def words_of(command: str) -> list[str]:
    return re.findall(r"[^\s;&|()<>'\"=]+", command)


def from_path(command: str) -> list[str]:
    """The programs that the command surely looks for on the PATH."""
    found = []
    for line in command.replace("\\\n", " ").splitlines():
        bare = re.sub(r"""'[^']*'|"[^"]*"|(?:^|\s)#.*""", "%", line)
        clear = re.split(rf"{_UNCLEAR.pattern}|['\"]", bare, maxsplit=1)[0]
        for words in simple_commands(clear):
            prefix = list(itertools.takewhile(_PREFIX.fullmatch, words))
            if not any(word.startswith("-") for word in prefix[-1:]):  # else the next word may be its value
                found += [word for word in words[len(prefix) :][:1] if re.fullmatch(r"[A-Za-z][\w.+-]*", word)]
        if clear != bare:
            break
    return [program for program in dict.fromkeys(found) if program not in _BUILT_IN]


def executed(command: str, files: Container[str], folder: str = "") -> list[str]:
    """Those of `files` that the command runs when started in `folder`, as paths from the repository's root."""
    found = []
    for words in simple_commands(command):
        words = unprefixed(words)
        if words[:1] == ["cd"] and len(words) > 1 and "$" not in words[1]:
            folder = posixpath.join(folder, words[1])
        for candidates in _programs(words):
            paths = (posixpath.normpath(posixpath.join(folder, each)) for each in candidates)
            found += [path for path in paths if path in files][:1]
        for word in words[1:]:
            if " " in word and len(word) < len(command):  # a command inside quotes, as hyperfine and `sh -c` take
                found += executed(word, files, folder)
    return list(dict.fromkeys(found))


def _programs(words: list[str]) -> Iterator[tuple[str, ...]]:
    """For each word that is run as a program, the paths that it may stand for."""
    if words and "/" in words[0]:
        yield (words[0],)
    if words[:1] in (["make"], ["just"]):
        yield (words[words.index("-f") + 1],) if "-f" in words[:-1] else MAKEFILES
    awaited = False
    for previous, word in zip(["", *words], words, strict=False):
        if _INTERPRETER.fullmatch(posixpath.basename(word)) and (
            word not in ("test", ".") or bool(previous) == (word == "test")
        ):
            awaited = True
        elif awaited and previous in ("-c", "-e") and " " in word:
            awaited = False  # the program is that text; what follows are its arguments
        elif awaited and previous == "-m":
            yield f"{word.replace('.', '/')}.py", f"{word.replace('.', '/')}/__main__.py"
            awaited = word in ("cProfile", "coverage", "pyperf", "unittest")
        elif awaited and not word.startswith("-"):
            yield (word.partition("::")[0],)
            awaited = previous.startswith("-") and "." not in word  # it was an option's value


def is_shell(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*\b(ba|z|da)?sh\b", text))


def scripts(command: str, files: Container[str], read: Callable[[str], str], folder: str = "") -> list[str]:
    """What the command executes, and what its shell scripts execute in turn, outermost first."""
    found = executed(command, files, folder)
    for script in found:
        text = read(script)
        if is_shell(script, text):
            inner = executed(text, files, folder) + executed(text, files, posixpath.dirname(script))
            found += [path for path in dict.fromkeys(inner) if path not in found]
    return found
