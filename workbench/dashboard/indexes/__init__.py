"""Lookups in a plan that only a viewer needs."""
