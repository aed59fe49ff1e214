"""Match generated paths against a commented .gitignore.

Usage: cd <folder holding pathspec/> && python /path/to/SCRIPT SEED
Prints one sha256 digest of the results.
"""

import hashlib
import os
import random
import sys

sys.path.insert(0, os.getcwd())
import pathspec

if not os.path.abspath(pathspec.__file__).startswith(os.getcwd() + os.sep):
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


lines = []
for word in WORDS:
    lines += ["", f"# {word} outputs", f"*.{word}", f"/{word}/tmp/", f"{word}_cache/", f"!keep.{word}"]
lines += ["*.py[cod]", "__pycache__/", "**/build/*.o"]
spec = pathspec.GitIgnoreSpec.from_lines(lines)
for _ in range(3000):
    folders = rng.choices(WORDS + ["tmp", "__pycache__", "data_cache"], k=rng.randrange(1, 5))
    path = (
        "/".join(folders) + "/" + rng.choice(WORDS + ["keep"]) + "." + rng.choice(["py", "pyc", "c", "o", "md", "log"])
    )
    emit((path, spec.match_file(path)))
print(digest.hexdigest())
