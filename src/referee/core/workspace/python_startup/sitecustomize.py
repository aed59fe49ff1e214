"""Python imports this as it starts. It runs the script that $REFEREE_STARTUP names, then the file that it shadows.

It runs in the user's own Python, whatever its version, so it uses nothing of Referee's.
"""

import os
import sys

if __name__ == "sitecustomize":
    _script = os.environ.get("REFEREE_STARTUP")
    if _script:
        with open(_script, "rb") as _file:
            exec(compile(_file.read(), _script, "exec"), {"__name__": "referee_startup", "__file__": _script})
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = _this
