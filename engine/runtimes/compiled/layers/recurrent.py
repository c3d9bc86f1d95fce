"""Layers: recurrent."""

from engine.runtimes.compiled.layer import Builder

BUILDERS: dict[str, Builder] = {}
