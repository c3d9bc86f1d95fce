"""Static memory planning for neural-network graphs."""
