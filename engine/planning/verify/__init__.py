"""Checking a plan that comes from elsewhere."""
