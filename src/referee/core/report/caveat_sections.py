"""The report's sections on what a series leaves unsettled."""

from referee.core.methods.pairing import reporting
from referee.core.model.text import counted, listed
from referee.core.report import change_sections, guard_summary, summary, wording
from referee.core.report.document import Bullets, Section
from referee.core.report.report_data import COMPARISON_LABELS, ReportData

_STOPPED_WITH_IDEAS_LEFT = ("trials", "time", "cost", "keeps", "stopped", "interrupted")


def rarest_detectable(seeds: int) -> float:
    """Return how common a case must be for this many random seeds to hit it 95 times in 100."""
    return float(1 - 0.05 ** (1 / seeds))


def limits(data: ReportData) -> Section:
    """List the claims that the measurements do not support. Each item continues the section's title."""
    series = data.series
    items = []
    if not series.gains:
        items.append("That no gain is possible. Only these hypotheses were tried, on these workloads.")
    else:
        if not data.improved:
            items.append("That what was kept is a gain. It was chosen on the runs that measured it, which flatters it.")
        if data.config.metric.held_out:
            items.append("That it gains on inputs other than the tuning and the held-out workloads.")
        else:
            items.append(f"That it gains on other inputs. {wording.NO_HELD_OUT}")
        guards = guard_summary.means(series)
        tested = f"It was tested only by {guards}." if guards else "Nothing but the metric guards it."
        items.append(f"That its behaviour is the same in every case. {tested}")
    items += _rare_seed_caveat(data)
    if series.baseline:
        items += reporting.unestablished(series.method)
    if series.gains and data.metric.is_time:
        items.append("That the gain is the same on other hardware, or under other load. One host measured it.")
    if data.improved and len(series.verifications) > 1:
        items.append("That 95% holds across repeats. Each verification is another chance of a false confirmation.")
    return Section("What the measurement does not establish", [Bullets(items)])


def _rare_seed_caveat(data: ReportData) -> list[str]:
    rarities = []
    for comparison in ("tuning", "held_out"):
        seeds = data.seed_count(comparison)
        if seeds:
            label = COMPARISON_LABELS[comparison]
            rarities.append(f"{rarest_detectable(seeds):.1%} of seeds on {label} ({counted(seeds, 'pair')})")
    if not rarities:
        return []
    adjective = "slow" if data.metric.is_time else "bad"
    return [
        f"That no rare seed is {adjective}. A case rarer than {', or '.join(rarities)}, had more than a 5% chance "
        "of being missed. Seeds vary the input only if the benchmark reads REFEREE_SEED."
    ]


def questions(data: ReportData) -> Section:
    """List the questions that the series raised, each with a way to answer it."""
    series, verification = data.series, data.verification
    items = []
    if verification and verification.status == "incomplete":
        items.append("Is the gain real? Verify again, on a quieter host if it was undecided.")
    if verification and verification.status == "rejected":
        items.append("Why did what was kept pass its trial and fail verification? The tuning workload may miss a case.")
    inconclusive = [str(trial.number) for trial in series.trials if trial.reason == "inconclusive"]
    if inconclusive:
        items.append(f"Is there a gain in trial {listed(inconclusive, 10)}? More pairs (metric.max_pairs) could tell.")
    if data.improved:
        items += _questions_on_result(data)
    if verification and series.baseline and data.metric.target and not series.target_met:
        question = "Can it be reached?" if series.target_met is False else "Is it met? The runs could not tell."
        items.append(f"The target is {data.metric.show_target()}. {question}")
    if series.stopped and series.stopped.reason in _STOPPED_WITH_IDEAS_LEFT:
        items.append(f"Is there more to gain? The search ended because {wording.STOP_REASONS[series.stopped.reason]}.")
    if series.gains and not data.config.metric.held_out:
        items.append("Does the gain carry over to inputs that the proposer never saw? Set metric.held_out to test it.")
    return Section("Open questions", [Bullets(items or ["None arose from this series."])])


def _questions_on_result(data: ReportData) -> list[str]:
    items = []
    contributions = change_sections.contributions(data)
    delivered = [contributions[trial.number] for trial in data.series.gains if not contributions[trial.number].dropped]
    untested = [str(part.number) for part in delivered if part.note or not part.held_out]
    if len(delivered) > 1 and untested:
        items.append(f"Is trial {listed(untested, 10)} needed? Its own gain was not shown on the held-out workload.")
    for resource, ratio in summary.resource_ratios(data).items():
        if ratio > summary.NOTABLE_RATIO:
            items.append(f"Is {ratio:.2f} times the {resource} acceptable? A constraint can rule it out.")
    return items
