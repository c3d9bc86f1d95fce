"""From operators to layers, with a module for each family. `table.py` lists them."""
