"""Servers, processes and clients for the tests, the benchmarks and ./run."""
