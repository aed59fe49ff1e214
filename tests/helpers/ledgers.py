"""Series that are written into a ledger rather than run, with real commits. Their numbers are made up."""

import random

from projects import COST
from referee.core.evaluator.metric import ChosenMetric
from referee.core.ledger.records import Baseline, Finished, Measurements, Stopped, Trial, Verification
from referee.core.model.values import Evidence, Limits, Measurement, Summary
from referee.core.operations import start

TIME = ChosenMetric(name="wall_time", unit="seconds")
STEPS = ["fingerprint", "scope", "checks", "constraints", "tuning", "held_out"]


def evidence(ratio, before=0.1, **fields):
    values = {"before": before, "after": before * ratio, "ratio": ratio, "interval": (ratio - 0.02, ratio + 0.02)}
    return values | {"runs": 20, "method": "solo", "cpu_ratio": ratio, "memory_ratio": 1.0} | fields


class Written:
    def __init__(self, repo, metric=TIME, value=0.1, method="solo", held_out=True, **config):
        self.repo = repo
        repo.commit(COST)
        commands = {"command": "bash bench.sh"} | ({"held_out": "bash bench.sh unseen"} if held_out else {})
        repo.configure(**{"metric": commands, "proposer": {"command": "true"}, "checks": ["true"]} | config)
        self.series = start.create(start.plan(None, {}, repo.root))
        if metric:
            summary = Summary(runs=10, median=value, min=value, max=value, peak_memory=10**7, values={"tuning": value})
            times = {"setup_time": 0, "check_time": 0, "run_time": 0.1, "limits": Limits(time=600)}
            self.append(
                Baseline(metric=metric, method=method, seed=1, summary=summary, recorded={}, spread=0.01, **times)
            )

    def append(self, *records):
        self.series.ledger.append(*records)
        self.series.refresh()

    def trial(self, reason, hypothesis="An idea", files=None, **fields):
        series, number = self.series, len(self.series.trials) + 1
        if files:
            self.repo.git("checkout", "--quiet", "--detach", series.best)
            fields = {"commit": self.repo.commit(files), "lines_added": 1} | fields
        decision = "keep" if reason in ("gain", "simpler", "tie") else "discard"
        self.append(
            Trial(
                number=number, hypothesis=hypothesis, reference=series.best, decision=decision, reason=reason, **fields
            )
        )
        return series.trials[-1]

    def gain(self, ratio=0.5, hypothesis="A good idea", **fields):
        files = {f"change{len(self.series.trials) + 1}.py": "fast = True\n"}
        return self.trial("gain", hypothesis, **{"files": files} | evidence(ratio or 1) | {"ratio": ratio} | fields)

    def verify(self, status, reason="a reason", pairs=10, workloads=("tuning",), **fields):
        """Measurements to match `tuning` and `held_out`, the verification, and the series' end."""
        series, noise, rows = self.series, random.Random(1), []
        for name in (key for key in ("tuning", "held_out") if key in fields):
            measured = fields[name] = Evidence(**fields[name])
            rows += [
                Measurement(
                    comparison=name,
                    pair=pair,
                    side=side,
                    first=True,
                    method=measured.method,
                    workload=workload,
                    seed=pair,
                    wall_time=0.1,
                    cpu_time=0.1,
                    peak_memory=10**7,
                    value=value * (1 if measured.method == "exact" else noise.gauss(1, 0.03)),
                )
                for pair in range(1, pairs + 1)
                for workload in (workloads if name == "tuning" else [name])
                for side, value in (("reference", measured.before), ("candidate", measured.after))
            ]
        known = {"commit": series.best if series.gains else None, "finished": STEPS if status == "confirmed" else []}
        self.append(
            *([] if series.stopped else [Stopped(reason="stall")]),
            Measurements(stage="verification", number=len(series.verifications) + 1, rows=rows),
            Verification(status=status, reason=reason, **known | fields),
            Finished(),
        )
        return series

    def confirm(self, ratio=0.5, **fields):
        held_out = {"held_out": evidence(ratio + 0.05)} if self.series.config.metric.held_out else {}
        return self.verify("confirmed", **{"tuning": evidence(ratio)} | held_out | fields)
