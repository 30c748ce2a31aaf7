"""Whether probabilities mean what they say, and the base rates that they are compared with."""

from streammetrics.results.calibration.result import CalibrationResult, calibration_column

__all__ = ["CalibrationResult", "calibration_column"]
