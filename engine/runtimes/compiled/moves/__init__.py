"""Operators that only move data, each described once as strided copies."""
