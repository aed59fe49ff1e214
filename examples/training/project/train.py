"""Logistic regression by stochastic gradient descent."""

import math

EPOCHS = 6
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.0


def probability(weights, features):
    logit = sum(weight * feature for weight, feature in zip(weights, features, strict=True))
    return 0.5 + 0.5 * math.tanh(logit / 2)


def expand(point):
    return [1.0, *point]


def fit(examples, rng):
    """Gives a function from a point to the probability that its label is 1."""
    rows = [(expand(point), label) for point, label in examples]
    weights = [rng.gauss(0, 0.1) for _ in rows[0][0]]
    for epoch in range(EPOCHS):
        rng.shuffle(rows)
        rate = LEARNING_RATE / (1 + epoch)
        for features, label in rows:
            error = probability(weights, features) - label
            for index, feature in enumerate(features):
                weights[index] -= rate * (error * feature + WEIGHT_DECAY * weights[index])
    return lambda point: probability(weights, expand(point))
