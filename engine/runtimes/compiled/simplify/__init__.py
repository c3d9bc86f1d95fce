"""What vanishes when compiling: work on constants, changes of shape, padding and transposes."""
