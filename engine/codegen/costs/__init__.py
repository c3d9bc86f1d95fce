"""What compiled code takes besides RAM: flash, and the instructions of a run."""
