"""As bench_packaging.py but with the default pre-release policy, which 26.0 changed.

Usage: cd <folder holding packaging/> && python /path/to/SCRIPT SEED
Prints one sha256 digest of the results.
"""

import hashlib
import os
import random
import sys

sys.path.insert(0, os.getcwd())
import packaging

if not os.path.abspath(packaging.__file__).startswith(os.getcwd() + os.sep):
    sys.exit("library was not imported from the current directory")
rng = random.Random(int(sys.argv[1]))
digest = hashlib.sha256()
WORDS = [
    "alpha",
    "build",
    "cache",
    "data",
    "engine",
    "fetch",
    "graph",
    "http",
    "index",
    "json",
    "kernel",
    "log",
    "model",
    "net",
    "parse",
    "query",
    "render",
    "store",
]


def emit(value):
    digest.update(repr(value).encode() + b"\n")


from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def final():
    return "%d.%d.%d" % (rng.randrange(6), rng.randrange(20), rng.randrange(10))


for _ in range(30):
    releases = [final() + rng.choice(["", "", "", "", "rc1", "b2", ".post1", ".dev3"]) for _ in range(30)]
    emit([str(v) for v in sorted(map(Version, releases))])
    for _ in range(3):
        name = rng.choice(WORDS).title() + rng.choice("-_.") + rng.choice(WORDS)
        marker = rng.choice(["", '; python_version >= "3.8"', '; sys_platform != "win32"'])
        req = Requirement(f"{name}>={final()},<{rng.randrange(3, 8)},!={final()}{marker}")
        emit((canonicalize_name(req.name), str(req)))
        emit([r for r in releases if req.specifier.contains(r)])
print(digest.hexdigest())
