"""One module per file format. `table.py` lists them."""
