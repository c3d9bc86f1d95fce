"""Choosing regions, and with them the rings and the overlaps."""
