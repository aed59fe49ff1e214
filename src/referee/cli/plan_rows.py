"""The rows that describe a series before it runs."""

from referee.configs.schema import PROPOSER_KINDS, Config
from referee.configs.units import format_duration, format_value
from referee.core import methods
from referee.core.evaluator.definition import Evaluator
from referee.core.ledger.records import Baseline
from referee.core.model.text import listed
from referee.core.report import wording

Rows = list[tuple[str, str]]
_IMPLIED = ("tool settings", "manifests")
_TIME_LIMITS = ("time", "reserve", "trial_timeout", "run_timeout")


def described(evaluator: Evaluator, branch: str) -> Rows:
    config, scope = evaluator.config, evaluator.scope
    protected = [*config.scope.protect, *scope.hide, *config.carry, *filter(scope.protection, scope.scripts)]
    protected += ["test files"] * scope.guards_tests
    rows = [
        ("goal", config.goal),
        ("baseline", f"{evaluator.baseline[:10]} ({config.ref})"),
        ("branch", branch),
        ("command", "\n".join(config.metric.workloads().values())),
        ("held out", "\n".join(config.metric.workloads(held_out=True).values())),
        ("service", config.service.start if config.service else ""),
        (
            "scope",
            f"edit {listed(scope.edit) or 'everything'}; protect {listed([*protected, *_IMPLIED], 8)}",
        ),
        (
            "checks",
            "; ".join(
                [
                    *config.checks,
                    *["same output"] * bool(config.same_output),
                    *["same behaviour"] * bool(config.same_behaviour),
                    *(each.text for each in config.constraints),
                ]
            ),
        ),
        (
            "proposer",
            next((f"{kind} {value}" for kind in PROPOSER_KINDS if (value := getattr(config.proposer, kind))), "none"),
        ),
    ]
    return [(label, text) for label, text in rows if text]


def _counts(config: Config) -> list[str]:
    budget = config.budget.model_dump(mode="json", include={"trials", "stall", "keeps", "cost", "tokens"})
    return [f"{name} {value}" for name, value in budget.items() if value != "unlimited" or name in ("trials", "stall")]


def intended(config: Config) -> Rows:
    """What can be said of the metric and the limits before the baseline has run."""
    metric = config.metric
    name = metric.name or (metric.target and metric.target.name) or "what the command reports, else wall_time"
    given = [f"{key} {format_duration(value)}" for key in _TIME_LIMITS if (value := getattr(config.budget, key))]
    derived = [key for key in _TIME_LIMITS if not getattr(config.budget, key)]
    return [
        ("metric", "; ".join([name, *([f"{metric.better} is better"] if metric.better else [])])),
        *([("target", metric.target.text)] if metric.target else []),
        ("min gain", metric.min_gain.text if metric.min_gain else "2%, or any improvement of an exact metric"),
        (
            "limits",
            ", ".join(_counts(config) + given)
            + (f"; from the baseline's timings: {', '.join(derived)}" if derived else ""),
        ),
    ]


def measured(config: Config, baseline: Baseline) -> Rows:
    metric, summary = baseline.metric, baseline.summary
    source = f" (read from the output, format {metric.choice.format})" if metric.choice else ""
    noise = f"; {noise}" if (noise := wording.noise(baseline)) else ""
    times = [f"{key} {format_duration(getattr(baseline.limits, key))}" for key in _TIME_LIMITS]
    return [
        (
            "metric",
            f"{metric.name}{source}, {metric.better} is better; min gain {metric.show_least_gain()}",
        ),
        *([("target", metric.show_target())] if metric.target else []),
        ("value", f"{metric.show(summary.median)}; peak memory {format_value(summary.peak_memory, 'bytes')}"),
        ("method", f"{methods.named(baseline.method).title} ({baseline.why}){noise}"),
        ("limits", ", ".join(_counts(config) + times)),
    ]
