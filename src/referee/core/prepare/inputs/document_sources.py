"""Finds documents for an entry point where the user gave none: in the repository, in the tests, or by growing."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import replace

from referee.core.behaviour.injected.stretching import stretched
from referee.core.prepare.inputs.documents import Document
from referee.core.prepare.inputs.entry_points import EntryPoint, is_top_level
from referee.core.prepare.inputs.reach import Prober, Reach
from referee.core.prepare.inputs.repository_files import RepositoryFiles

TRIAL_SIZE = 30_000
"""A larger document is tried through a part of this size."""
MOST_TRIED, FEWEST_RECORDED = 30, 10
LEAST_LIKENESS = 0.8
"""This is the Bhattacharyya coefficient of two kinds' punctuation."""
SMALL, GROWN_SIZE, MOST_GROWN = 2000, 10_000, 12
_STRETCHES = ("more distinct items", "more distinct lines", "more items in brackets", "more items")

Tried = list[tuple[Document, Reach]]


def best_available(entry: EntryPoint, files: RepositoryFiles, probe: Prober) -> Tried:
    """Gives the largest documents that use the code as its real inputs do, largest first."""
    tried = accepted(entry, entry.recorded[:MOST_TRIED], probe)
    usual_reach = max((reach.count for _, reach in tried), default=0)
    tried += accepted(entry, _data_files(entry, files, usual_reach, probe), probe)
    tried = _typical(tried)
    if sum(document.size for document, _ in tried if document.size >= SMALL) < 3 * SMALL:
        grown = _grown(entry, [document for document, _ in tried], probe)
        if len(grown) >= 4:
            return _typical(grown)
    return tried


def reads_data_files(entry: EntryPoint, files: RepositoryFiles, probe: Prober) -> bool:
    """Whether it parses files that the repository has, though the tests give it only short lines.

    What accepts Python source as well takes any text, as a function that makes a slug does.
    """
    source = next((paths[-1] for paths in files.by_kind() if paths[-1].endswith(".py")), None)
    if not source or entry.later_steps or len(entry.recorded) < FEWEST_RECORDED or not is_top_level(entry.template):
        return False
    return not accepted(entry, [files.document(source)], probe) and bool(_data_files(entry, files, 0, probe))


def accepted(entry: EntryPoint, documents: list[Document], probe: Prober) -> Tried:
    reaches = probe([entry.call_on(document) for document in documents])
    return [(document, reach) for document, reach in zip(documents, reaches, strict=True) if reach.count]


def _typical(tried: Tried) -> Tried:
    """A stress test is large but repeats one thing, so it uses little of the code."""
    distinct = {document.text: (document, reach) for document, reach in tried}
    best = max((reach.count for _, reach in tried), default=0)
    typical = [(document, reach) for document, reach in distinct.values() if reach.count >= 0.6 * best]
    return sorted(typical, key=lambda entry: -entry[0].size)


def _data_files(entry: EntryPoint, files: RepositoryFiles, usual_reach: int, probe: Prober) -> list[Document]:
    """A lenient parser accepts any file. Its own kind looks like the recorded texts, and uses most of its code."""
    trials, usual = [], _punctuation(entry.recorded[:MOST_TRIED])
    for paths in files.by_kind():
        own = _punctuation([files.document(path) for path in paths[:: len(paths) // 5 + 1]])
        if sum(math.sqrt(share * usual.get(mark, 0)) for mark, share in own.items()) < LEAST_LIKENESS:
            continue
        small = [path for path in paths if files.sizes[path] <= TRIAL_SIZE] or paths[-1:]
        trials += [(paths, path) for path in dict.fromkeys([*small[:2], small[len(small) // 2]])]
    reaches = probe([entry.call_on(files.document(path)) for _, path in trials])
    best = max((reach.count for reach in reaches), default=0)
    if not best or best < 0.6 * usual_reach:
        return []
    chosen = {
        path for (paths, _), reach in zip(trials, reaches, strict=True) if reach.count >= 0.95 * best for path in paths
    }
    # Files of moderate size come first, so that a few huge ones do not use up the time for trying.
    ranked = sorted(chosen, key=lambda path: (files.sizes[path] > 3 * TRIAL_SIZE, -files.sizes[path], path))
    return [files.document(path) for path in ranked[:MOST_TRIED]]


def _punctuation(documents: list[Document]) -> dict[str, float]:
    """Gives each mark's share of all marks, line ends included. Every document has the same weight."""
    shares: dict[str, float] = defaultdict(float)
    for document in documents:
        marks = Counter(re.findall(r"[!-/:-@\[-`{-~\n]", document.text[:TRIAL_SIZE]))
        for mark, count in marks.items():
            shares[mark] += count / marks.total() / len(documents)
    return shares


def _grown(entry: EntryPoint, documents: list[Document], probe: Prober) -> Tried:
    """Joins recorded texts, and repeats them. Distinct copies are preferred, if they use the code as the first did."""
    texts = [document.text for document in entry.recorded if not document.is_binary]
    bundles = [texts[number::MOST_GROWN] for number in range(MOST_GROWN)]
    joined = [Document("", "\n\n".join(bundle) + "\n", "grown") for bundle in bundles if len(bundle) > 1]
    seeds = [*accepted(entry, joined, probe), *accepted(entry, documents[:MOST_GROWN], probe)][:MOST_GROWN]
    grown = []
    for seed, before in seeds:
        if seed.size >= SMALL:
            grown.append((seed, before))
            continue
        larger = (stretched(seed.text, how, min(GROWN_SIZE // max(seed.size, 1), 300)) for how in _STRETCHES)
        variants = [replace(seed, text=text, origin="grown") for text in larger if text]
        for document, after in accepted(entry, variants, probe):
            if after.count >= 0.95 * before.count and after.seconds >= 2 * before.seconds:
                grown.append((document, after))
                break
    return grown
