"""Calibrated kernel Bayes factors for forensic evidence."""

__version__ = "0.1.0"
