"""Pseudo-cases, calibration, bounds, guards and metrics. It is handed a method, and imports none."""
