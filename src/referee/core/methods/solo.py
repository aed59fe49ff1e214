"""Pairs whose runs follow each other. This method applies to any metric."""

from referee.core.methods.pairing.method import CalibrationRun, Method, MethodFit


class Solo(Method):
    name = kind = "solo"
    title = "solo pairs"
    rank = 90

    def fit(self, calibration_run: CalibrationRun) -> MethodFit:
        return calibration_run.measure_noise(calibration_run.solo, why="")


METHOD = Solo()
