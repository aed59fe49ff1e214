"""Derives names as an ORM does, and prints a digest of them: python3 -m bench.run WORKLOAD"""

import json
import os
import random
import sys
import zlib
from pathlib import Path

import inflection

workload = json.loads(Path(sys.argv[1]).read_text())
rng = random.Random(int(os.environ.get("REFEREE_SEED", "0")))
nouns = workload["nouns"].split()
endings = [separator + noun for separator in "_-" for noun in nouns]
names = [f"{rng.choice(nouns)}{number}{endings[number % len(endings)]}" for number in range(workload["distinct"])]

results = []
for name in names * workload["repeats"]:
    plural = inflection.pluralize(name)
    results.append((plural, inflection.camelize(inflection.singularize(plural))))
print(zlib.crc32(repr(results).encode()))
