"""The `threads` guard: does the candidate give the same from several threads at once, where the baseline does?"""

from referee.configs.behaviour import GuardAction, GuardName
from referee.core.behaviour.call_text import CallScript, call_text, runnable, shortened
from referee.core.behaviour.calls import Call, grouped, key
from referee.core.guards import stretched_calls
from referee.core.guards.context import GuardContext
from referee.core.guards.guard import failed, passed, skipped
from referee.core.model.behaviour import GuardResult
from referee.core.model.text import counted

NAMES, INPUTS_PER_NAME, SECONDS = 12, 4, 1.0
STRETCH = 30
"""Longer calls are likelier to be interrupted half-way."""


class ThreadsGuard:
    name: GuardName = "threads"
    default: GuardAction = "reject"
    question = "Does it give the same from several threads at once?"

    def skip_reason(self, context: GuardContext) -> str | None:
        return context.needs_recorded_calls()

    def check(self, context: GuardContext) -> GuardResult:
        by_name: dict[str, list[Call]] = {}
        for call in context.sample(20 * NAMES, longest=0.01):
            by_name.setdefault(call["name"], []).append(call)
        probes: list[tuple[int, Call]] = []
        for calls in sorted(by_name.values(), key=len, reverse=True)[:NAMES]:
            inputs = sorted(calls, key=lambda call: -len(key(call)))[:INPUTS_PER_NAME]
            probes += enumerate(_probes(inputs))
        ordered = [probe for _, probe in sorted(probes, key=lambda entry: entry[0])]
        result = context.tester.compare(grouped(ordered, 3), context.seconds(SECONDS))
        if result.counterexample:
            call = result.counterexample.call
            whose = "on one object" if call["probe"]["shared"] else "each with inputs of its own"
            ending = result.counterexample.new.problem or "gives other results than alone"
            return failed(f"from 4 threads, {whose}, {shortened(call_text(call), 120)} {ending}", _example(call))
        if not result.agreed:
            return skipped("the baseline itself is not safe for threads on any call that was tried")
        return passed(f"the same from 4 threads at once, in {counted(len(result.agreed), 'run')}")


def _probes(inputs: list[Call]) -> list[Call]:
    def probe(calls: list[Call], *, shared: bool) -> Call:
        options = {"inputs": [call["steps"] for call in calls], "shared": shared, "is_racy": True}
        return calls[0] | {"probe": {"name": "concurrency:in_threads", **options}, "limit": 5.0}

    longer = [stretched_calls.longer(call, STRETCH) for call in inputs]
    probes = []
    for calls in (longer, inputs) if longer != inputs else (inputs,):
        probes.append(probe(calls, shared=False))
        if len(calls[0]["steps"]) > 1:
            probes.append(probe(calls[:1], shared=True))
    return probes


def _example(call: Call) -> str:
    lines = ["sys.setswitchinterval(1e-6)"]
    scripts = [CallScript.of({"steps": steps}) for steps in call["probe"]["inputs"]]
    for number, script in enumerate(scripts):
        outside, inside = (script.setup, []) if call["probe"]["shared"] else ([], script.setup)
        body = [f"    {shortened(statement, 400)}" for statement in (*inside, f"return repr({script.last})")]
        lines += [*outside, f"def job{number}():", *body]
    lines += [
        f"jobs = [{', '.join(f'job{number}' for number in range(len(scripts)))}] * 5000",
        "with concurrent.futures.ThreadPoolExecutor(4) as pool:",
        "    together = list(pool.map(lambda job: job(), jobs))",
        "assert together == [job() for job in jobs]  # holds on the baseline",
    ]
    return runnable(call, lines, ("concurrent.futures", "sys"))


GUARD = ThreadsGuard()
