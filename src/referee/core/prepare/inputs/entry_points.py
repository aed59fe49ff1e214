"""Entry points: recorded calls with a place for a document, into which any other document can be put."""

import hashlib
import io
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from referee.core.behaviour.calls import Call, ValuePath, replaced, without_notes
from referee.core.behaviour.injected.stored_arguments import ROOT
from referee.core.behaviour.sequence_variation import without_step
from referee.core.prepare.inputs.documents import Document
from referee.core.prepare.inputs.reach import Reach
from referee.core.prepare.inputs.repository_files import RepositoryFiles
from referee.core.prepare.workload import short_name

MOST_STEPS = 4
LONG_TEXT = 500
Form = Literal["text", "lines", "bytes", "text stream", "byte stream", "file name", "path"]


@dataclass
class EntryPoint:
    """A way to hand the code a document, such as `parse(TEXT)` or `Reader(strict=True).read(PATH)`."""

    template: Call
    slot: ValuePath
    form: Form
    recorded: list[Document] = field(default_factory=list)
    """The recorded calls had these documents, largest first."""

    @property
    def name(self) -> str:
        return short_name(self.template)

    @property
    def reading_step(self) -> str:
        """This names the step that takes the document."""
        return step_name(self.template["steps"][int(self.slot[1])])

    @property
    def later_steps(self) -> int:
        """This many steps come after the one that takes the document."""
        return len(self.template["steps"]) - 1 - int(self.slot[1])

    @property
    def takes_documents(self) -> bool:
        """Whether its recorded texts are like files, as against words, numbers or version strings."""
        like_files = [text for text in self.recorded if "\n" in text.text.strip() or text.size >= LONG_TEXT]
        long = [text for text in like_files if text.size >= LONG_TEXT]
        return len(like_files) >= max(len(self.recorded) / 10, 2) or len(long) >= 3

    def call_on(self, document: Document) -> Call:
        return replaced(self.template, self.slot, _stored(document, self.form))

    def score(self, reach: Reach, files: RepositoryFiles) -> float:
        """Users call what does the most, in the fewest steps, and what the package and its README put forward."""
        steps = self.template["steps"]
        options = sum(len(step["args"]) + len(step["kwargs"]) for step in steps) - len(steps)
        score = reach.count / (1 + 0.4 * self.later_steps + 0.15 * max(options, 0) + 0.05 * len(steps))
        if is_top_level(self.template):
            score *= 1.3
        if self.name.rpartition(".")[2] in files.documented_names:
            score *= 1.25
        return score


def is_top_level(call: Call) -> bool:
    """Whether it needs only names that the package itself exports, and none of a submodule."""
    return all("." not in step["call"].partition(":")[0] for step in call["steps"] if "call" in step)


def find(calls: list[Call], files: RepositoryFiles) -> list[EntryPoint]:
    """Gives for each name the simplest way in which it was called with a text, and the commonest."""
    by_name: dict[str, dict[str, EntryPoint]] = defaultdict(dict)
    for call in map(_without_history, calls):
        if len(call["steps"]) > MOST_STEPS:
            continue
        held = max(_documents_in(call, files), key=lambda entry: entry[2].size, default=None)
        if held:
            slot, form, document = held
            template = replaced(without_notes(call), slot, form)
            entry = by_name[call["name"]].setdefault(json.dumps(template), EntryPoint(template, slot, form))
            entry.recorded.append(document)
    chosen = []
    for entries in by_name.values():
        simplest = entries[min(entries, key=len)]
        commonest = max(entries.values(), key=lambda entry: len(entry.recorded))
        documents = {document.text: document for entry in entries.values() for document in entry.recorded}
        for entry in [simplest] if simplest is commonest else [simplest, commonest]:
            entry.recorded = sorted(documents.values(), key=lambda document: -document.size)
            chosen.append(entry)
    return chosen


def _without_history(call: Call) -> Call:
    """Drops the earlier uses of a long-lived object, such as a parser that all tests share. Its settings stay."""
    name = step_name(call["steps"][-1])
    for number in reversed(range(len(call["steps"]) - 1)):
        if len(call["steps"]) > MOST_STEPS or step_name(call["steps"][number]) == name:
            call = without_step(call, number) or call
    return call


def step_name(step: Call) -> str:
    return str(step.get("call") or step.get("method") or step.get("get"))


def _documents_in(call: Call, files: RepositoryFiles) -> Iterator[tuple[ValuePath, Form, Document]]:
    for number, step in enumerate(call["steps"]):
        places: list[tuple[ValuePath, Any]] = [(("args", index), value) for index, value in enumerate(step["args"])]
        places += [(("kwargs", name), value) for name, value in step["kwargs"].items()]
        for place, value in places:
            held = _document_of(value, files)
            if held:
                yield ("steps", number, *place), *held


def _document_of(stored: Any, files: RepositoryFiles) -> tuple[Form, Document] | None:
    match stored:
        case str() if stored.removeprefix(f"{ROOT}/") in files.sizes:
            return "file name", files.document(stored.removeprefix(f"{ROOT}/"))
        case str() if ROOT not in stored:
            return "text", Document("", stored, "recorded")
        case [str(), *_] if all(isinstance(line, str) and line.endswith("\n") for line in stored):
            return "lines", Document("", "".join(stored), "recorded")
        case {"bytes": content}:
            return "bytes", Document.of_file("", content.encode("latin-1"), "recorded")
        case {"file": content, "called": name}:
            return "file name", Document.of_file(name, content.encode("latin-1"), "recorded")
        case {"stream": str(text)}:
            return "text stream", Document("", text, "recorded")
        case {"stream": {"bytes": content}}:
            return "byte stream", Document.of_file("", content.encode("latin-1"), "recorded")
        case {"path": inner}:
            held = _document_of(inner, files)
            return ("path", held[1]) if held and held[0] == "file name" else None
    return None


def _stored(document: Document, form: Form) -> Any:
    if form == "lines":
        return io.StringIO(document.text).readlines()
    if form in ("text", "text stream"):
        return document.text if form == "text" else {"stream": document.text}
    content = document.data.decode("latin-1")
    if form in ("bytes", "byte stream"):
        return {"bytes": content} if form == "bytes" else {"stream": {"bytes": content}}
    name = hashlib.sha256(document.data).hexdigest()[:8] + posixpath.splitext(document.name)[1]
    file = {"file": content, "called": name}
    return file if form == "file name" else {"path": file}
