"""Each model as its equation reads: the tests' oracle and the benchmarks' baseline."""
