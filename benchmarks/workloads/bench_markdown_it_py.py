"""Render generated README-like documents to HTML (needs mdurl/ beside markdown_it/).

Usage: cd <folder holding markdown_it/> && python /path/to/SCRIPT SEED
Prints one sha256 digest of the results.
"""

import hashlib
import os
import random
import sys

sys.path.insert(0, os.getcwd())
import markdown_it

if not os.path.abspath(markdown_it.__file__).startswith(os.getcwd() + os.sep):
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


def sentence():
    words = rng.choices(WORDS, k=rng.randrange(10, 24))
    i = rng.randrange(len(words))
    words[i] = rng.choice(["%s", "%s", "*%s*", "**%s**", "`%s`", "[%s](https://example.org/doc)"]) % words[i]
    return " ".join(words) + "."


def block():
    kind = rng.randrange(8)
    if kind == 0:
        return "## " + " ".join(rng.choices(WORDS, k=3))
    if kind == 1:
        return "\n".join("- " + sentence() for _ in range(4))
    if kind == 2:
        return "```python\n" + "\n".join(f"{rng.choice(WORDS)} = {rng.randrange(99)}" for _ in range(6)) + "\n```"
    if kind == 3:
        return "> " + sentence()
    return "\n".join(sentence() for _ in range(4))


md = markdown_it.MarkdownIt("commonmark")
for _ in range(15):
    emit(md.render("\n\n".join(block() for _ in range(30))))
print(digest.hexdigest())
