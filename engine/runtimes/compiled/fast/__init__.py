"""Faster forms of layers, for each set of kernels."""
