"""Graphs, targets and execution order. Nothing here knows a file format or an address."""
