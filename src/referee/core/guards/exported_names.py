"""The `api` guard for a `same_behaviour.command`: the exports of Node modules, and the symbols of C and C++.

A name that the project plainly publishes must stay. One that may only be shared between its own files gets a warning.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee.core.behaviour.line_coverage import JAVASCRIPT_SUFFIXES
from referee.core.behaviour.replayer import Replayer
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped, warned
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted, listed
from referee.core.workspace.compiler_shims import HEADER_SUFFIXES, SOURCE_SUFFIXES

MOST_MODULES, MOST_BINARIES, TIME_LIMIT = 20, 200, 20.0
_PRIVATE_PATH = re.compile(r"(?i)(^|[/_.-])(tests?|spec|bench\w*|examples?|internal|private|details?|impl)[/_.-]")
_LIST_EXPORTS = """
const [file, answer] = [process.env.REFEREE_MODULE, process.env.REFEREE_ANSWER];
import(require("url").pathToFileURL(file)).then(loaded => {
  const required = require.cache[require("fs").realpathSync(file)];
  const exported = required ? required.exports : loaded;
  const methods = value => typeof value === "function" ? Object.getOwnPropertyNames(value.prototype ?? {}) : [];
  const names = Object.entries(exported).flatMap(([name, value]) => [name, ...methods(value).map(m => `${name}.${m}`)]);
  names.push(...methods(exported).map(method => `prototype.${method}`));
  require("fs").writeFileSync(answer, JSON.stringify(names.filter(name => !/(^|\\.)(_|constructor$)/.test(name))));
  process.exit(0);
});
"""
_BINARY_STARTS = (b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe")
_NOT_BUILT = {".git", ".venv", "node_modules", "CMakeFiles"}
_DEFINED_SYMBOL = re.compile(r"(?m)^[0-9a-f]+ [TDBR] (?:[\w<>, ]+::)*(\w+)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True)
class _ExportedName:
    name: str
    path: str
    is_published: bool
    is_gone: bool
    example: str


def check(context: GuardContext) -> GuardResult:
    names = [*_node_exports(context), *_native_symbols(context)]
    if not names:
        return skipped("the change touches no Node module that exports a name, and no C or C++ that a header declares")
    gone = [name for name in names if name.is_gone]
    published = [name for name in gone if name.is_published]
    if not gone:
        return passed(f"no break in {counted(len(names), 'exported name')}")
    detail = listed([f"{name.name} of {name.path} is gone" for name in published or gone])
    if published:
        return failed(detail, published[0].example)
    return warned(f"{detail}, which breaks any code outside the project that uses it", gone[0].example)


def _node_exports(context: GuardContext) -> Iterator[_ExportedName]:
    changed = [path for path in context.change.paths if path.endswith((*JAVASCRIPT_SUFFIXES, ".ts"))]
    if not changed:
        return
    baseline, candidate = context.tester.baseline, context.tester.candidate
    manifest = _manifest(baseline.place.cwd)
    targets = _targets(manifest.get("exports") or manifest.get("main") or "index.js")
    entries = [posixpath.normpath(posixpath.join(context.config.workdir, target)) for target in targets]
    # Where a package lists its `exports`, Node lets nobody load its other files.
    others = [] if "exports" in manifest else [path for path in changed if not _PRIVATE_PATH.search(path)]
    for path in list(dict.fromkeys([*entries, *others]))[:MOST_MODULES]:
        old = _loaded_names(baseline, path) if path.endswith(JAVASCRIPT_SUFFIXES) else []
        new = _loaded_names(candidate, path) if old else []
        example = shlex.join(["node", "-e", f"import({json.dumps('./' + path)}).then(console.log)"])
        is_published = path in entries and not manifest.get("private")
        yield from (_ExportedName(name, path, is_published, name not in new, example) for name in old)


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "package.json").read_bytes()))
    return {}


def _targets(exports: Any) -> list[str]:
    """Lists the files that a manifest's `exports` or `main` names, under any condition."""
    if isinstance(exports, str):
        return [exports] if posixpath.splitext(exports)[1] else [f"{exports}.js", f"{exports}/index.js"]
    nested = exports.values() if isinstance(exports, dict) else exports or ()
    return [target for part in nested for target in _targets(part)]


def _loaded_names(replayer: Replayer, path: str) -> list[str]:
    place = replayer.confined_place
    file, answer = place.folder / path, place.temporary / "exports.json"
    if not file.is_file():
        return []
    answer.unlink(missing_ok=True)
    place = place.with_env({"REFEREE_MODULE": str(file), "REFEREE_ANSWER": str(answer)})
    place.run(shlex.join(["node", "-e", _LIST_EXPORTS]), TIME_LIMIT)
    with suppress(OSError, ValueError, TypeError):
        return list(map(str, json.loads(answer.read_bytes())))
    return []


def _native_symbols(context: GuardContext) -> Iterator[_ExportedName]:
    if not any(path.endswith((*SOURCE_SUFFIXES, *HEADER_SUFFIXES)) for path in context.change.paths):
        return
    old_headers, new_headers = (_headers(context, version.commit) for version in (context.baseline, context.candidate))
    old, new = (_defined_symbols(replayer) for replayer in (context.tester.baseline, context.tester.candidate))
    changed_words = set(re.findall(r"\w+", context.change.text))
    new_text = "\n".join(new_headers.values())
    listed_names: set[str] = set()
    for path, text in sorted(old_headers.items(), key=lambda header: not _is_installed(header[0])):
        declared = old.intersection(re.findall(r"(\w+)\s*[(;\[]", text)) - listed_names
        listed_names |= declared
        for name in sorted(declared):
            # An optimizer may drop a symbol that the change never mentions, and a header may now define it inline.
            is_gone = name not in new and name in changed_words and not _is_defined_inline(name, new_text)
            example = f"nm -gC --defined-only <what setup builds> | grep -w {name}"
            yield _ExportedName(name, path, _is_installed(path), is_gone, example)


def _is_installed(header: str) -> bool:
    return "include" in header.split("/")


def _is_defined_inline(name: str, headers: str) -> bool:
    return bool(re.search(rf"#\s*define\s+{name}\b|\b{name}\s*\([^;{{}}]*\)[\w\s]*\{{", headers))


def _headers(context: GuardContext, commit: str) -> dict[str, str]:
    repository = context.repository
    return {
        path: _COMMENT.sub(" ", repository.blob(blob).decode(errors="replace"))
        for path, (mode, blob) in repository.files(commit).items()
        if path.endswith(HEADER_SUFFIXES) and mode.startswith("100") and not _PRIVATE_PATH.search(path)
    }


def _defined_symbols(replayer: Replayer) -> set[str]:
    """Lists the global symbols of what set-up built. Object files are left out, since stale ones stay in a build."""
    place = replayer.confined_place
    files = [file for file in place.folder.rglob("*") if _NOT_BUILT.isdisjoint(file.relative_to(place.folder).parts)]
    binaries = shlex.join([str(file) for file in sorted(files) if _is_binary(file)][:MOST_BINARIES])
    if not binaries:
        return set()
    outcome = place.run(f"nm -gC {binaries}; nm -gCD {binaries}", TIME_LIMIT)
    return set(_DEFINED_SYMBOL.findall(outcome.stdout.decode(errors="replace")))


def _is_binary(file: Path) -> bool:
    if file.suffix == ".o" or file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(4) in _BINARY_STARTS
