"""The three checks that a case is like the pseudo-cases, outside which the calibration and its bounds do not hold.

    typicality    Is each set like the population's?
    mismatch      Do the sets differ as those of one source never do?
    look_alikes   Does the population hold others like them?

They are the same for every model, and can only bring a factor nearer to 1.
"""
