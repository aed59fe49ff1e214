"""The JSON that `--json` prints for a series and for a verdict. Its fields are a contract: only add to them."""

from typing import TYPE_CHECKING, Any

from referee.core import methods
from referee.core.ledger.records import Trial, Verification
from referee.core.model.values import Evidence, Verdict, remarks_json

if TYPE_CHECKING:
    from referee.core.ledger.series import Series

_VERDICT_FIELDS = (
    *("decision", "reason", "before", "after", "ratio", "interval", "runs", "method", "detail", "host", "rows"),
    *("method_reason", "wall_ratio", "cpu_ratio", "memory_ratio", "lines_added", "lines_removed", "layouts"),
)


def verdict_json(verdict: Verdict, number: int, hypothesis: str, commit: str | None) -> dict[str, Any]:
    """Returns the fields that a trial and the result of `compare` have in common."""
    values = verdict.model_dump(mode="json", include=set(_VERDICT_FIELDS))
    if verdict.method:
        values["method"] = methods.named(verdict.method).kind
    return {
        "number": number,
        "hypothesis": hypothesis,
        "commit": commit,
        **{name: values[name] for name in _VERDICT_FIELDS},
        **remarks_json(verdict),
        "objectives": [objective.to_json() for objective in verdict.objectives],
        "combines": [],
        "dropped": None,
    }


def series_json(series: "Series") -> dict[str, Any]:
    metric = series.baseline.metric if series.baseline else None
    baseline_value, result_value = series.values
    return {
        "series": series.id,
        "status": series.status,
        "stop_reason": series.stopped.reason if series.stopped else None,
        "error": series.error,
        "target_met": series.target_met,
        "branch": series.started.branch,
        "baseline": series.base,
        "best": series.best,
        "result": series.result,
        "metric": metric.model_dump(include={"name", "unit", "better"}) if metric else None,
        "baseline_value": baseline_value,
        "result_value": result_value,
        "trials": [_trial_json(series, trial) for trial in sorted(series.trials, key=lambda trial: trial.number)],
        "verification": _verification_json(series.verification) if series.verification else None,
        "verifications": [_verification_json(verification) for verification in series.verifications],
        "repository": series.started.repository,
        "directory": str(series.directory),
        "report": str(series.directory / "report.md"),
    }


def _trial_json(series: "Series", trial: Trial) -> dict[str, Any]:
    return {
        **verdict_json(trial, trial.number, trial.hypothesis, trial.commit),
        **trial.model_dump(include={"usage", "combines"}),
        "parent": series.lineage.parent(trial.number),
        "dropped": series.dropped(trial),
    }


def _verification_json(verification: Verification) -> dict[str, Any]:
    tuning = verification.tuning or Evidence()
    held_out = verification.held_out or Evidence()
    return {
        "status": verification.status,
        "reason": verification.reason,
        "ratio": tuning.ratio,
        "interval": list(tuning.interval) if tuning.interval else None,
        "layouts": tuning.layouts and tuning.layouts.model_dump(mode="json"),
        "held_out_ratio": held_out.ratio,
        "held_out_interval": list(held_out.interval) if held_out.interval else None,
        "objectives": [objective.to_json() for objective in tuning.objectives],
        **remarks_json(verification),
    }
