"""Plots, the HTML reports, and saving a result with its report."""
