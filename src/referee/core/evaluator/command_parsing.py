"""Finds the programs and files that a shell command executes, as far as its text tells."""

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
_UNCLEAR = re.compile(r"<<|[(`]|\[\[|\w*PATH=|(^|[\s;&|])(source|\.|eval|case|function) +[^\s;&|-]")
_ONLY_PARSES = {
    "node": ("--check", "-c"),
    "ruby": ("-c", "-wc", "-cw"),
    "perl": ("-c", "-wc", "-cw"),
    "php": ("-l", "--syntax-check"),
    **dict.fromkeys(("sh", "bash", "dash", "zsh"), ("-n",)),
}
"""With one of these options, an interpreter checks a file's syntax and does not run it."""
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
    """Drops what comes before the program: settings, `time`, `nice` and the like."""
    return list(itertools.dropwhile(_PREFIX.fullmatch, words))


def words_of(command: str) -> list[str]:
    return re.findall(r"[^\s;&|()<>'\"=]+", command)


def from_path(command: str) -> list[str]:
    """Gives the programs that the command surely looks for on the PATH."""
    programs = []
    for line in command.replace("\\\n", " ").splitlines():
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|(?:^|\s)#.*""", "%", line)
        clear_part = re.split(rf"{_UNCLEAR.pattern}|['\"]", unquoted, maxsplit=1)[0]
        for words in simple_commands(clear_part):
            prefix = list(itertools.takewhile(_PREFIX.fullmatch, words))
            program = words[len(prefix)] if len(prefix) < len(words) else ""
            may_be_an_options_value = bool(prefix) and prefix[-1].startswith("-")
            if re.fullmatch(r"[A-Za-z][\w.+-]*", program) and not may_be_an_options_value:
                programs.append(program)
        if clear_part != unquoted:
            break
    return [program for program in dict.fromkeys(programs) if program not in _BUILT_IN]


def executed(command: str, files: Container[str], folder: str = "") -> list[str]:
    """Gives those of `files` that the command runs when started in `folder`, as paths from the repository's root."""
    run_files = []
    for simple_command in simple_commands(command):
        words = unprefixed(simple_command)
        if words[:1] == ["cd"] and len(words) > 1 and "$" not in words[1]:
            folder = posixpath.join(folder, words[1])
        for alternatives in _programs(words):
            paths = [posixpath.normpath(posixpath.join(folder, path)) for path in alternatives]
            run_files += [path for path in paths if path in files][:1]
        for word in words[1:]:
            if " " in word and len(word) < len(command):  # a command inside quotes, as hyperfine and `sh -c` take
                run_files += executed(word, files, folder)
    return list(dict.fromkeys(run_files))


def _programs(words: list[str]) -> Iterator[tuple[str, ...]]:
    """Gives, for each word that is run as a program, the paths that it may stand for."""
    if words and "/" in words[0]:
        yield (words[0],)
    if words[:1] in (["make"], ["just"]):
        yield (words[words.index("-f") + 1],) if "-f" in words[:-1] else MAKEFILES
    expects_script, interpreter = False, ""
    for previous, word in itertools.pairwise(["", *words]):
        if _is_interpreter(word, is_first=not previous):
            expects_script, interpreter = True, posixpath.basename(word)
        elif not expects_script:
            continue
        elif word in _ONLY_PARSES.get(interpreter, ()):
            expects_script = False
        elif previous in ("-c", "-e") and " " in word:
            expects_script = False  # the program is that text, and what follows are its arguments
        elif previous == "-m":
            module = word.replace(".", "/")
            yield f"{module}.py", f"{module}/__main__.py"
            expects_script = word in ("cProfile", "coverage", "pyperf", "unittest")
        elif not word.startswith("-"):
            yield (word.partition("::")[0],)
            expects_script = previous.startswith("-") and "." not in word  # it was an option's value


def _is_interpreter(word: str, *, is_first: bool) -> bool:
    if word == "test":
        return not is_first  # `go test` runs its argument, but the shell's own `test` does not
    if word == ".":
        return is_first
    return bool(_INTERPRETER.fullmatch(posixpath.basename(word)))


def is_shell(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*\b(ba|z|da)?sh\b", text))


def scripts(command: str, files: Container[str], read: Callable[[str], str], folder: str = "") -> list[str]:
    """Gives what the command executes, and what its shell scripts execute in turn, outermost first."""
    run_files = executed(command, files, folder)
    for script in run_files:  # the list grows as it is walked
        text = read(script)
        if is_shell(script, text):
            inner = executed(text, files, folder) + executed(text, files, posixpath.dirname(script))
            run_files += [path for path in dict.fromkeys(inner) if path not in run_files]
    return run_files
