"""Runs a query set and prints a digest of the results: run.py QUERIES"""

import os
import random
import sys
import zlib

sys.path.insert(0, os.getcwd())
from search import Index

rng = random.Random(int(os.environ.get("REFEREE_SEED", "0")))
texts = b"lorem ipsum " * 3_000_000  # the documents' texts, which a real service would hold too
words = [f"word{number}" for number in range(12)]
index = Index([(words[: rng.randrange(1, 13)], rng.randrange(500)) for _ in range(6000)])
with open(sys.argv[1]) as file:
    queries = file.read().split() * 8
rng.shuffle(queries)
print(zlib.crc32(repr([index.search(query) for query in queries]).encode()))
