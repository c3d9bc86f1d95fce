"""Graphs that ship with memplan."""
