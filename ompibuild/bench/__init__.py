"""Measure latency and bandwidth between two ranks, by the method of the OSU benchmarks."""
