"""Judges a change to a small library that always wins on the metric, so that only the guards decide."""

from typing import get_args

from referee.configs.behaviour import GuardName


def only(*names):
    """Gives the `guards` setting that turns all others off."""
    return {name: "off" for name in get_args(GuardName) if name not in ("results", *names)}


def compare(repo, old, new, calls, guards=None, **options):
    """`old` and `new` are the text of lib.py, or files by name. By default only the results of real calls count."""
    old, new = ({"lib.py": files} if isinstance(files, str) else files for files in (old, new))
    if not repo.config_file.exists():
        repo.commit(old | {"calls.py": calls, "cost": "METRIC cost=2\n"})
    repo.configure(
        metric={"command": "cat cost", "better": "lower"},
        scope=["lib.py", "lib/", "cost"],
        same_behaviour={"record": "python calls.py", "variations": 0} | options,
        guards=guards or only(),
    )
    repo.write(new | {"cost": "METRIC cost=1\n"})
    result = repo.referee("compare", "HEAD", "--json")
    assert result.status < 2, result.err
    return result.json


def guard(verdict, name):
    return next(result for result in verdict["guards"] if result["name"] == name)
