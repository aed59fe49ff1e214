"""Imported as `sitecustomize` by every Python process of a command. Starts the recorder, or the marking of lines."""

import importlib
import json
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


def _start() -> None:
    with open(os.path.join(FOLDER, "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    importlib.import_module("referee.core.behaviour.injected." + request["start"]).start(request, FOLDER)


def _run_the_shadowed_one() -> None:
    own, path = sys.modules.pop("sitecustomize"), sys.path[:]
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != FOLDER]
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


if __name__ == "sitecustomize" and hasattr(sys, "addaudithook"):
    _start()
    _run_the_shadowed_one()
