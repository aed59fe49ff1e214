"""Pairs whose runs follow each other. It applies to any metric."""

from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit


class Solo(Method):
    name = kind = "solo"
    title = "solo pairs"
    rank = 90

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        return calibration_run.measured("", calibration_run.solo)


METHOD = Solo()
