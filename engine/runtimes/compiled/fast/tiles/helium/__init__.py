"""The loops for Helium, whose VMLADAV sums 16 products of bytes into an even register."""
