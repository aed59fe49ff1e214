"""The baseline's files, as a source of real inputs and of hints about real use."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property

from referee.configs.units import decode
from referee.core.prepare.inputs.documents import Document
from referee.core.system.git import LINK, Repository

SMALLEST_FILE, LARGEST_FILE = 300, 1_000_000
MOST_KINDS = 12


class RepositoryFiles:
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._blobs = {path: blob for path, (mode, blob) in repository.files(commit).items() if mode != LINK}
        self.sizes = {path: size for path, size in repository.file_sizes(commit).items() if path in self._blobs}
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        """Reads each file once, though many recorded calls may name it."""
        if path not in self._documents:
            self._documents[path] = Document.of_file(path, self._repository.blob(self._blobs[path]), "repository")
        return self._documents[path]

    def by_kind(self) -> list[list[str]]:
        """Groups the files that could be inputs by their extension. The largest come first, of groups and files."""
        kinds = defaultdict(list)
        for path in sorted(self.sizes, key=lambda path: -self.sizes[path]):
            if SMALLEST_FILE <= self.sizes[path] <= LARGEST_FILE:
                kinds[posixpath.splitext(path)[1].lower()].append(path)
        return sorted(kinds.values(), key=lambda paths: -sum(map(self.sizes.__getitem__, paths)))[:MOST_KINDS]

    @cached_property
    def documented_names(self) -> set[str]:
        """These are the names that a README shows being called."""
        readmes = [path for path in self.sizes if re.fullmatch(r"(?i)readme[.\w]*", path)]
        text = "\n".join(decode(self._repository.blob(self._blobs[path])) for path in readmes)
        return set(re.findall(r"(\w+)\(", text))
