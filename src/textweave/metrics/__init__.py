"""Scores, losses, intervals, calibration and model selection."""
