"""Reproduces every published figure: `python -m benchmarks`."""
