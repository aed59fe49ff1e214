"""The model must give probabilities, and learn the plainest rule: python3 -m tests.check"""

import random

from train import fit

predict = fit([([x / 100], x > 0) for x in range(-200, 200)], random.Random(0))
assert 0 <= predict([-1.0]) < 0.5 < predict([1.0]) <= 1
