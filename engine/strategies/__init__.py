"""Placement strategies. `table.py` lists them."""
