"""Proof by running: generated code beside an interpreter, on this computer or on an emulated board."""
