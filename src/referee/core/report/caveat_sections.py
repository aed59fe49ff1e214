"""The sections on what a series leaves unsettled."""

from referee.core.model.text import counted, listed
from referee.core.report import change_sections, guarding, summary, wording
from referee.core.report.document import Bullets, Section
from referee.core.report.report_data import LABELS, ReportData

SINGLE = (
    "The single method judges each trial on one run, so its keeps are provisional. It assumes that runs are "
    "independent, that their noise is normal, and that a candidate is as noisy as the baseline. Verification uses "
    "a paired t-test on a few pairs, which also assumes normal noise."
)


def missable(seeds: int) -> float:
    """The share of seeds that a case must have to be met, 95 times in 100, among this many."""
    return float(1 - 0.05 ** (1 / seeds))


def limits(subject: ReportData) -> Section:
    series, config, found = subject.series, subject.config, []
    if not series.gains:
        found.append("That no gain is possible. Only these hypotheses were tried, on these workloads.")
    elif not subject.improved:
        found.append("That what was kept is a gain. It was chosen on the runs that measured it, which flatters it.")
    if series.gains:
        held_out = "That it gains on inputs other than the tuning and the held-out workloads."
        found.append(held_out if config.metric.held_out else f"That it gains on other inputs. {wording.NO_HELD_OUT}")
        guards = guarding.guards(series)
        tested = f"It is held only to {guards}." if guards else "Nothing but the metric guards it."
        found.append(f"That its behaviour is the same in every case. {tested}")
    drawn = [
        f"{missable(seeds):.1%} of seeds on {LABELS[name]} ({counted(seeds, 'pair')})"
        for name in ("tuning", "held_out")
        if (seeds := subject.seeds(name))
    ]
    if drawn:
        found.append(
            f"That no rare seed is {'slow' if subject.metric.is_time else 'bad'}. A case rarer than "
            f"{', or '.join(drawn)}, had more than a 5% chance of being missed. Seeds vary the input only if the "
            "benchmark reads REFEREE_SEED."
        )
    if series.baseline and series.method.provisional:
        found.append(f"That one run is typical. {SINGLE}")
    if series.gains and subject.metric.is_time:
        found.append("That the gain is the same on other hardware, or under other load. One host measured it.")
    if subject.improved and len(series.verifications) > 1:
        found.append("That 95% holds across repeats. Each verification is another chance of a false confirmation.")
    return Section("What the measurement does not establish", [Bullets(found)])


def questions(subject: ReportData) -> Section:
    series, verification, found = subject.series, subject.verification, []
    if verification and verification.status == "incomplete":
        found.append("Is the gain real? Verify again, on a quieter host if it was undecided.")
    if verification and verification.status == "rejected":
        found.append("Why did what was kept pass its trial and fail verification? The tuning workload may miss a case.")
    if unsettled := [str(trial.number) for trial in series.trials if trial.reason == "inconclusive"]:
        found.append(f"Is there a gain in trial {listed(unsettled, 10)}? More pairs (metric.max_pairs) could tell.")
    if subject.improved:
        parts = change_sections.contributions(subject)
        staying = [parts[trial.number] for trial in series.gains if not parts[trial.number].dropped]
        if len(staying) > 1 and (untested := [str(each.number) for each in staying if each.note or not each.held_out]):
            found.append(f"Does trial {listed(untested, 10)} earn its place? It was not shown to on held-out.")
        found += [
            f"Is {ratio:.2f} times the {name} acceptable? A constraint can rule it out."
            for name, ratio in summary.resources(subject).items()
            if ratio > summary.NOTABLE
        ]
    if verification and series.baseline and subject.metric.target and not series.target_met:
        state = "Can it be reached?" if series.target_met is False else "Is it met? The runs could not tell."
        found.append(f"The target is {subject.metric.show_target()}. {state}")
    if series.stopped and series.stopped.reason in ("trials", "time", "cost", "keeps", "stopped", "interrupted"):
        found.append(f"Is there more to gain? The search ended because {wording.STOP_REASONS[series.stopped.reason]}.")
    if series.gains and not subject.config.metric.held_out:
        found.append("Does the gain carry over to inputs that the proposer never saw? Set metric.held_out to test it.")
    return Section("Open questions", [Bullets(found) if found else Bullets(["None arose from this series."])])
