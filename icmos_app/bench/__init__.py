"""Benchmarks. Each figure comes with a ratio to another from the same run."""
