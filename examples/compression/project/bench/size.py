"""Prints the compressed size of a generated access log."""

import json
import random
import sys
from pathlib import Path

import codec

site = json.loads(Path(sys.argv[1]).read_text())
rng = random.Random(site["seed"])
lines = []
for second in range(site["requests"]):
    page, status = rng.choice(site["pages"]), rng.choice([200, 200, 200, 304, 404])
    lines.append(f'10.0.0.{rng.randrange(30)} [09:{second // 60:02}:{second % 60:02}] "GET {page}" {status}\n')
print(f"METRIC bytes={len(codec.compress(''.join(lines).encode()))}")
