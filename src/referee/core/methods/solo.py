"""Pairs whose runs follow each other. It applies to any metric."""

from referee.core.methods.pairing.method import Audition, Fit, Method


class Solo(Method):
    name = kind = "solo"
    title = "solo pairs"
    rank = 90

    def fit(self, audition: Audition) -> Fit:
        return audition.measured("", audition.solo)


METHOD = Solo()
