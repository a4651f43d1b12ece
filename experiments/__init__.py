"""The studies of the dissertation, and the benchmarks."""
