"""Workloads for code that takes documents: its main entry points, each on whole files or on parts of them."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

from referee.configs.errors import SetupError
from referee.core.behaviour.calls import Call
from referee.core.model.text import counted, listed
from referee.core.prepare.inputs import document_sources, entry_points
from referee.core.prepare.inputs.document_sources import TRIAL_SIZE, Tried
from referee.core.prepare.inputs.documents import Cut, Document, cuts
from referee.core.prepare.inputs.entry_points import EntryPoint
from referee.core.prepare.inputs.reach import Prober, Reach
from referee.core.prepare.inputs.repository_files import RepositoryFiles
from referee.core.prepare.workload import TINY, Workload, WorkloadPair, typical_size
from referee.core.system import progress

MOST_RANKED, MOST_TRIED, MOST_ENTRY_POINTS = 80, 12, 3
FEWEST_WHOLE, VARIANTS = 10, 6
"""With fewer documents than the first, each is cut in two, and a seed draws one of the second many parts of a half."""
LONGEST_CALL, LONGEST_PASS = 0.8, 1.2
"""These are seconds while traced, which is about twice the usual time."""
_ORIGINS = {
    "sample": "your samples",
    "repository": "files of the repository",
    "recorded": "inputs of the tests",
    "grown": "inputs grown from those of the tests",
}

Variants = list[Document]


@dataclass(frozen=True)
class _Input:
    """A document that the entry point accepts, with a cut that it accepts too, if there is one."""

    document: Document
    seconds: float
    cut: Cut | None


def choose(calls: list[Call], samples: list[Document], files: RepositoryFiles, probe: Prober) -> list[WorkloadPair]:
    """Gives no workloads if there is no sample, and the code's main work is not on documents."""
    entries = entry_points.find(calls, files)
    if not samples:
        entries = [
            entry
            for entry in entries
            if entry.takes_documents or document_sources.reads_data_files(entry, files, probe)
        ]
        if not _is_main_work(entries, calls):
            return []
    progress.step("finding the entry points")
    ranked = _ranked_on_recorded(entries, files, probe)
    if samples:
        ranked = _ranked_on_sample(ranked, samples, files, probe)
    pairs = []
    for entry in _most_different(ranked, files):
        progress.step(f"choosing inputs for {entry.name}")
        pair = _workloads(entry, samples, files, probe)
        if pair:
            pairs.append(pair)
    if samples and not pairs:
        raise SetupError("--sample: no sample was accepted, whole or in parts. Give smaller ones.")
    return pairs


def _is_main_work(entries: list[EntryPoint], calls: list[Call]) -> bool:
    """Unit tests can spend their time on the parts, though the package exports one way in for the whole."""
    if any(entry_points.is_top_level(entry.template) for entry in entries):
        return True
    names = {entry.reading_step for entry in entries}
    on_documents = sum(
        call["seconds"] for call in calls if names.intersection(map(entry_points.step_name, call["steps"]))
    )
    return on_documents > 0.25 * sum(call["seconds"] for call in calls)


def _ranked(tried: list[tuple[EntryPoint, Reach]], files: RepositoryFiles) -> list[tuple[EntryPoint, Reach]]:
    """An entry point with later steps counts only if those use much code, as `parse` does after `Parser(text)`."""
    direct: dict[str, int] = defaultdict(int)
    for entry, reach in tried:
        if not entry.later_steps:
            direct[entry.reading_step] = max(direct[entry.reading_step], reach.count)
    usable = [
        (entry, reach)
        for entry, reach in tried
        if reach.count > (1.15 * direct[entry.reading_step] if entry.later_steps else 0)
    ]
    return sorted(usable, key=lambda pair: -pair[0].score(pair[1], files))


def _ranked_on_recorded(
    entries: list[EntryPoint], files: RepositoryFiles, probe: Prober
) -> list[tuple[EntryPoint, Reach]]:
    """Tries each entry point on three of its larger texts, those that take the text in their last step first."""
    trials = []
    for entry in sorted(entries, key=lambda entry: (entry.later_steps, -len(entry.recorded)))[:MOST_RANKED]:
        moderate = [document for document in entry.recorded if document.size <= TRIAL_SIZE // 3] or entry.recorded[-1:]
        places = sorted({0, len(moderate) // 8, len(moderate) // 3})
        trials += [(entry, moderate[place]) for place in places]
    best: dict[int, tuple[EntryPoint, Reach]] = {}
    for (entry, _), reach in zip(trials, probe([entry.call_on(document) for entry, document in trials]), strict=True):
        if id(entry) not in best or reach.count > best[id(entry)][1].count:
            best[id(entry)] = entry, reach
    return _ranked(list(best.values()), files)


def _ranked_on_sample(
    ranked: list[tuple[EntryPoint, Reach]], samples: list[Document], files: RepositoryFiles, probe: Prober
) -> list[tuple[EntryPoint, Reach]]:
    """A helper that takes any text, to quote it say, accepts a sample too. It uses little of the code."""
    if not ranked:
        raise SetupError("--sample: no recorded call takes a text or a file. Record a command that reads one.")
    entries = [entry for entry, _ in ranked[:MOST_TRIED]]
    least_reach = 0.3 * ranked[0][1].count
    errors = []
    for sample in sorted(samples, key=lambda sample: abs(sample.size - TRIAL_SIZE))[:3]:
        parts = [cut.part_of_size(TRIAL_SIZE // 3) for cut in cuts(sample)] if sample.size > TRIAL_SIZE / 2 else []
        for document in (*parts, sample):
            reaches = probe([entry.call_on(document) for entry in entries])
            if max(reach.count for reach in reaches) >= least_reach:
                return _ranked(list(zip(entries, reaches, strict=True)), files)
        errors.append(f"on {sample.name}, {entries[0].name} gives {reaches[0].error or 'little to do'}")
    names = list(dict.fromkeys(entry.name for entry in entries))
    raise SetupError(f"--sample: none of {listed(names)} accepts it: {errors[0]}.")


def _most_different(ranked: list[tuple[EntryPoint, Reach]], files: RepositoryFiles) -> list[EntryPoint]:
    """Takes the best entry point, and others that rank well and use much code that those before them do not."""
    if not ranked:
        return []
    best, best_reach = ranked[0]
    chosen, covered = [best], set(best_reach.functions)
    for entry, reach in ranked[1:]:
        is_new = len(reach.functions - covered) >= 0.3 * best_reach.count
        ranks_well = entry.score(reach, files) >= 0.7 * best.score(best_reach, files)
        if is_new and ranks_well and all(entry.name != earlier.name for earlier in chosen):
            chosen.append(entry)
            covered |= reach.functions
    return chosen[:MOST_ENTRY_POINTS]


def _workloads(
    entry: EntryPoint, samples: list[Document], files: RepositoryFiles, probe: Prober
) -> WorkloadPair | None:
    sides = _divided(_sample_inputs(entry, samples, probe))
    if samples and not any(sides):
        return None
    if not all(sides):
        if samples:
            progress.note("One sample that cannot be cut serves only for tuning. Give more, to hold one out.")
        available = _divided(_found_inputs(entry, document_sources.best_available(entry, files, probe), probe))
        sides = (sides[0] or available[0], sides[1] or available[1])
    if not all(sides):
        if samples:
            raise SetupError("--sample: there is nothing to hold out. Give two samples or more.")
        return None

    used = {document.text for side in sides for variants in side for document in variants}
    spare = [document for document in entry.recorded if document.text not in used and document.size < TRIAL_SIZE // 10]
    spare = [document for document, _ in document_sources.accepted(entry, spare[:30], probe)]
    for number, side in enumerate(sides):
        if len(side) < FEWEST_WHOLE / 2 and all(len(variants) == 1 for variants in side):
            side.append(spare[number::3][:VARIANTS])  # so that its output differs from seed to seed
    tuning, held_out = (_workload(entry, list(filter(None, side)), spare[2::3]) for side in sides)
    return WorkloadPair(tuning, held_out)


def _sample_inputs(entry: EntryPoint, samples: list[Document], probe: Prober) -> list[_Input]:
    """A large sample is tried through a part, since the whole may take too long."""
    inputs, refused = [], []
    spread = sorted(samples, key=lambda sample: -sample.size)[:: len(samples) // 100 + 1]
    for sample in spread:
        needs_cut = len(spread) < FEWEST_WHOLE or sample.size > 3 * TRIAL_SIZE
        cut, seconds = _accepted_cut(entry, sample, probe) if needs_cut else (None, 0.0)
        if not cut:
            (reach,) = probe([entry.call_on(sample)])
            if not reach.count:
                refused.append(f"{sample.name} ({reach.error})")
                continue
            seconds = reach.seconds
        inputs.append(_Input(sample, seconds, cut))
    if refused:
        progress.note(f"{entry.name} does not accept {listed(refused, 3)}.")
    return inputs


def _found_inputs(entry: EntryPoint, tried: Tried, probe: Prober) -> list[_Input]:
    """Documents that are far smaller than the largest add nothing but the cost of starting."""
    if tried:
        least_size = tried[:2][-1][0].size / 5
        tried = [(document, reach) for document, reach in tried if document.size >= least_size]
    inputs = []
    for document, reach in tried:
        are_few = len(tried) < FEWEST_WHOLE and document.origin != "grown"  # whose halves would be alike
        needs_cut = are_few or reach.seconds > LONGEST_CALL
        inputs.append(_Input(document, reach.seconds, _accepted_cut(entry, document, probe)[0] if needs_cut else None))
    return inputs


def _accepted_cut(entry: EntryPoint, document: Document, probe: Prober) -> tuple[Cut | None, float]:
    """Gives the first cut whose parts are accepted, and from those an estimate of the seconds for the whole."""
    for cut in cuts(document):
        count = max(min(cut.records * TRIAL_SIZE // (10 * document.size), cut.records // 3), 1)
        parts = [cut.part(first, count) for first in (0, (cut.records - count) // 2, cut.records - count)]
        tried = (probe([entry.call_on(part)])[0] for part in parts)  # one by one, so that slow code has time for each
        reaches = list(itertools.takewhile(lambda reach: reach.count, tried))
        if len(reaches) == len(parts):
            rates = [reach.seconds / part.size for reach, part in zip(reaches, parts, strict=True)]
            return cut, document.size * min(rates)
    return None, 0.0


def _divided(inputs: list[_Input]) -> tuple[list[Variants], list[Variants]]:
    """Gives the inputs of tuning and of held-out, which have no document and no record in common."""
    sides: tuple[list[Variants], list[Variants]] = ([], [])
    seconds = [0.0, 0.0]
    for given in inputs:
        lighter = seconds.index(min(seconds))
        if seconds[lighter] >= LONGEST_PASS:
            break
        if not given.cut:
            sides[lighter].append([given.document])
            seconds[lighter] += given.seconds
            continue
        half, share = given.cut.records // 2, min(0.85, 2 * LONGEST_CALL / max(given.seconds, 1e-6))
        for side, first in ((lighter, 0), (1 - lighter, half)):
            sides[side].append(given.cut.windows(first, half, share, VARIANTS))
            seconds[side] += given.seconds * share / 2
    return sides


def _workload(entry: EntryPoint, inputs: list[Variants], warm_up: list[Document]) -> Workload:
    firsts = [variants[0] for variants in inputs]
    sizes = [document.size for document in firsts]
    bytes_by_origin: Counter[str] = Counter()
    for document in firsts:
        bytes_by_origin[_ORIGINS[document.origin]] += document.size
    origins = [origin for origin, size in bytes_by_origin.most_common() if size >= 0.1 * sum(sizes)]
    is_cut = any(len(variants) > 1 and variants[0].origin != "recorded" for variants in inputs)
    return Workload(
        title=entry.name,
        size=typical_size(sizes, sizes),
        about=f"{counted(len(inputs), 'document')}, from {'parts of ' if is_cut else ''}{' and '.join(origins)}",
        inputs=[[entry.call_on(document) for document in variants] for variants in inputs],
        warm_up=[entry.call_on(document) for document in warm_up],
        is_tiny=max(sizes) < TINY,
    )
