"""Makes the user's own build put the same machine code at other addresses.

C, C++ and Rust are linked through `cc`. Its shim gives each function a section of its own, and adds a linker script
that orders the sections at random, with gaps between them. Go's linker can shuffle functions by itself.
"""

import random
import shlex
import shutil
import string
from collections.abc import Mapping
from pathlib import Path

from referee.core.system.home import remove
from referee.core.workspace.compiler_shims import HEADER_SUFFIXES, SOURCE_SUFFIXES, CompilerShims, is_clang

COMPILED_SUFFIXES = (*SOURCE_SUFFIXES, *HEADER_SUFFIXES, ".rs", ".go", ".pyx", ".s", ".S")
GROUPS = 64
_NAME_CHARACTERS = string.ascii_lowercase + string.digits + "_"
_EDIT_CC_ARGUMENTS = """\
links=
for argument do
    case $argument in
        -c | -E | -S | -M | -MM | -r | -fsyntax-only) links=; break ;;
        -o | @*) links=yes ;;
    esac
done
set -- "$@" {flags}
[ -z "$links" ] || set -- "$@" -Xlinker -T -Xlinker {script}"""
_EDIT_GO_ARGUMENTS = """\
export GOFLAGS="$(PATH={path} go env GOFLAGS) -ldflags=-randlayout={layout}"
previous=
for argument do
    shift
    case $previous,$argument in
        -ldflags,* | --ldflags,* | *,-ldflags=* | *,--ldflags=*) set -- "$@" "$argument -randlayout={layout}" ;;
        *) set -- "$@" "$argument" ;;
    esac
    previous=$argument
done"""
_GO_LINKS = {"build", "test", "run", "install"}


class CannotVaryLayout(Exception):
    """The message says why the build has only one layout."""


class LayoutShims:
    """The shims of one checkout. They stay in one folder beside it, since a build may remember its compiler's path."""

    def __init__(self, checkout: Path, env: Mapping[str, str]) -> None:
        self.folder = checkout.with_name(f"{checkout.name}.layout")
        self._checkout, self._path = checkout, env.get("PATH", "")
        self._shims = CompilerShims(self.folder, env)

    def variables(self) -> dict[str, str]:
        return self._shims.variables()

    def switch_to(self, layout: int) -> None:
        """Removes what was linked before, so that the next build links it again, and need not compile anything."""
        for call in self._shims.calls():
            file = call.linked_file
            # Without its build script, Cargo would compile a dependency again.
            if file and file.resolve().is_relative_to(self._checkout.resolve()) and "build_script" not in file.name:
                remove(file)
        self._shims.forget_calls()
        script = self.folder / "layout.ld"
        remove(script)
        script.write_text(linker_script(layout))
        for name, compiler in self._shims.compilers.items():
            flags = "-ffunction-sections -Qunused-arguments" if is_clang(compiler) else "-ffunction-sections"
            self._shims.write(name, compiler, _EDIT_CC_ARGUMENTS.format(flags=flags, script=shlex.quote(str(script))))
        if go := shutil.which("go", path=self._path):
            self._shims.write("go", go, _EDIT_GO_ARGUMENTS.format(layout=layout, path=shlex.quote(self._path)))

    def has_linked(self) -> bool:
        """Whether anything has been linked in the present layout."""
        return any(
            _GO_LINKS.intersection(call.arguments) if call.compiler == "go" else call.linked_output
            for call in self._shims.calls()
        )


def linker_script(layout: int) -> str:
    """A function goes into the first group whose pattern its name matches, so no name has to be known."""
    draw = random.Random(layout)

    def some_characters() -> str:
        return "".join(draw.sample(_NAME_CHARACTERS, 3))

    patterns = [f".text.*[{some_characters()}][{some_characters()}]*" for _ in range(GROUPS)]
    groups = [f"    . += {16 * draw.randrange(16)}; *({pattern})\n" for pattern in (*patterns, ".text.*")]
    groups.append(f"    . += {16 * draw.randrange(16)};\n")  # This moves the code that has no section of its own.
    return f"SECTIONS {{\n  .text.shuffled : {{\n{''.join(groups)}  }}\n}} INSERT BEFORE .text;\n"
