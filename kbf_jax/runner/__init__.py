"""Studies run from a config file: sweeps, repetitions, resuming, and one machine or a cluster."""
