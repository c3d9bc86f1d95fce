"""One step per rule, from a program to the problems that strategies solve."""
