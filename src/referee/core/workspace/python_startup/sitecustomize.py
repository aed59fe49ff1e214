"""Python imports this as it starts. It runs the script that $REFEREE_STARTUP names, then the file that it shadows.

It runs in the user's own Python, whatever its version, so it uses nothing of Referee's.
"""

import os
import sys

_HOOK_VARIABLES = ("REFEREE_HOOK", "REFEREE_STARTUP", "REFEREE_CLOCK_RATE")


def _drops_the_hook() -> bool:
    """tox and asv start their commands with an environment of their own making."""
    words = getattr(sys, "orig_argv", [])[1:3]
    return any(os.path.basename(word) in ("tox", "asv") for word in words)


def _pass_hook_to_children() -> None:
    import subprocess

    start = subprocess.Popen.__init__
    hook = {name: value for name, value in os.environ.items() if name in _HOOK_VARIABLES}

    def start_with_hook(*arguments, **keywords):  # type: ignore[no-untyped-def]
        env = keywords.get("env")
        if env is not None:
            path = os.pathsep.join(filter(None, [hook["REFEREE_HOOK"], env.get("PYTHONPATH")]))
            keywords["env"] = dict(env, PYTHONPATH=path, **hook)
        start(*arguments, **keywords)

    subprocess.Popen.__init__ = start_with_hook  # type: ignore[method-assign]


if __name__ == "sitecustomize":
    _script = os.environ.get("REFEREE_STARTUP")
    if _script:
        if _drops_the_hook():
            _pass_hook_to_children()
        with open(_script, "rb") as _file:
            exec(compile(_file.read(), _script, "exec"), {"__name__": "referee_startup", "__file__": _script})
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = _this
