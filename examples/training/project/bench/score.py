"""Trains on generated data and prints the validation loss: python3 -m bench.score TASK"""

import json
import math
import os
import random
import sys
from pathlib import Path

from train import fit

task = json.loads(Path(sys.argv[1]).read_text())


def examples(rng, count):
    """Points whose label is likelier to be 1 the nearer they lie to the task's centre."""
    points = [[rng.gauss(0, 1) for _ in task["centre"]] for _ in range(count)]
    logits = [task["sharpness"] * (task["radius"] - math.dist(point, task["centre"])) for point in points]
    return [(point, rng.random() < 1 / (1 + math.exp(-logit))) for point, logit in zip(points, logits, strict=True)]


# The seed decides the training data, the first weights and the order of steps. The validation data is fixed.
rng = random.Random(int(os.environ.get("REFEREE_SEED", "0")))
predict = fit(examples(rng, 3000), rng)
validation = examples(random.Random("validation"), 3000)
likelihoods = [predict(point) if label else 1 - predict(point) for point, label in validation]
print(f"METRIC val_loss={-sum(math.log(max(each, 1e-9)) for each in likelihoods) / len(likelihoods):.5f}")
