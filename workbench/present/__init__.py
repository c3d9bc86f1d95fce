"""What both front ends say and accept."""
