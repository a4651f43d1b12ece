"""Checks that a case is like the pseudo-cases, outside which the calibration and its bounds do not hold.

They are the same for every model, and can only bring a factor nearer to 1.
"""
