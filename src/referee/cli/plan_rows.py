"""The labelled rows in which the terminal describes a series before it runs."""

from referee.configs.schema import Config, ProposerConfig
from referee.configs.units import format_duration, format_value
from referee.core import methods
from referee.core.evaluator.definition import Evaluator
from referee.core.ledger.records import Baseline
from referee.core.methods.pairing import reporting
from referee.core.model.text import listed
from referee.core.report import guard_summary

Rows = list[tuple[str, str]]
_ALWAYS_PROTECTED = ("tool settings", "manifests")
_TIME_LIMITS = ("time", "reserve", "trial_timeout", "run_timeout")


def evaluator_rows(evaluator: Evaluator, branch: str) -> Rows:
    """Describe what is measured, what is checked, and who proposes."""
    config = evaluator.config
    rows = [
        ("goal", config.goal),
        ("baseline", f"{evaluator.baseline[:10]} ({config.ref})"),
        ("branch", branch),
        ("command", "\n".join(config.metric.workloads().values())),
        ("held out", "\n".join(config.metric.workloads(held_out=True).values())),
        ("service", config.service.start if config.service else ""),
        ("scope", _describe_scope(evaluator)),
        ("checks", _describe_checks(config)),
        ("proposer", _describe_agent(config.proposer)),
        ("search", "explore: a trial may start from any sound candidate" if config.search == "explore" else ""),
        ("challenger", _describe_agent(config.with_challenger_proposing().proposer) if config.challenger else ""),
    ]
    return [(label, text) for label, text in rows if text]


def guard_rows(config: Config) -> Rows:
    """Give each guard that is on a line with its action and its question, and say why the others are not."""
    from referee.core.guards import runner  # The guards import numpy, which is too slow for `referee show`.

    enabled = runner.enabled(config)
    lines = [f"{guard.name} ({runner.action(guard, config)}): {guard.question}" for guard in enabled]
    names = {guard.name for guard in enabled}
    others = [result for name, result in runner.not_yet_run(config).items() if name not in names]
    return [("guards", "\n".join(lines + guard_summary.guard_lines(others)))]


def configured_metric_rows(config: Config) -> Rows:
    """Describe the metric and the limits as far as they are known before the baseline has run."""
    metric = config.metric
    description = metric.name or (metric.target and metric.target.name) or "what the command reports, else wall_time"
    if metric.better:
        description += f"; {metric.better} is better"
    rows = [("metric", description)]
    if metric.also:
        rows.append(("also", ", ".join(objective.name for objective in metric.also)))
    if metric.target:
        rows.append(("target", metric.target.text))
    rows.append(("min gain", metric.min_gain.text if metric.min_gain else "2%, or any improvement of an exact metric"))

    time_limits = {name: getattr(config.budget, name) for name in _TIME_LIMITS}
    given = [f"{name} {format_duration(seconds)}" for name, seconds in time_limits.items() if seconds]
    derived = [name for name, seconds in time_limits.items() if not seconds]
    limits = ", ".join(_count_limits(config) + given)
    if derived:
        limits += f"; from the baseline's timings: {', '.join(derived)}"
    rows.append(("limits", limits))
    return rows


def measured_metric_rows(config: Config, baseline: Baseline) -> Rows:
    """Describe the metric, the method and the limits that measuring the baseline settled."""
    metric, summary = baseline.metric, baseline.summary
    source = f" (read from the output, format {metric.choice.format})" if metric.choice else ""
    rows = [("metric", f"{metric.name}{source}, {metric.better} is better; min gain {metric.show_least_gain()}")]
    rows += [("also", objective.text) for objective in baseline.also]
    if metric.target:
        rows.append(("target", metric.show_target()))
    rows.append(("value", f"{metric.show(summary.median)}; peak memory {format_value(summary.peak_memory, 'bytes')}"))

    method = f"{methods.named(baseline.method).title} ({baseline.why})"
    noise = reporting.noise(baseline)
    rows.append(("method", f"{method}; {noise}" if noise else method))
    time_limits = [f"{name} {format_duration(getattr(baseline.limits, name))}" for name in _TIME_LIMITS]
    rows.append(("limits", ", ".join(_count_limits(config) + time_limits)))
    return rows


def _describe_agent(settings: ProposerConfig) -> str:
    return f"{settings.kind} {getattr(settings, settings.kind)}" if settings.kind else "none"


def _describe_scope(evaluator: Evaluator) -> str:
    config, scope = evaluator.config, evaluator.scope
    protected = [*config.scope.protect, *scope.hide, *config.carry, *filter(scope.protection, scope.scripts)]
    if scope.guards_tests:
        protected.append("test files")
    protected += _ALWAYS_PROTECTED
    within = ", between markers where a file has them" if scope.markers else ""
    return f"edit {listed(scope.edit) or 'everything'}{within}; protect {listed(list(dict.fromkeys(protected)), 8)}"


def _describe_checks(config: Config) -> str:
    checks = list(config.checks)
    if config.same_output:
        checks.append("same output")
    if config.same_behaviour:
        checks.append("same behaviour")
    checks += [constraint.text for constraint in config.constraints]
    return "; ".join(checks)


def _count_limits(config: Config) -> list[str]:
    budget = config.budget.model_dump(mode="json", include={"trials", "stall", "keeps", "cost", "tokens"})
    # These two are limited by default, so it is worth saying when they are not.
    always_shown = ("trials", "stall")
    return [f"{name} {value}" for name, value in budget.items() if value != "unlimited" or name in always_shown]
