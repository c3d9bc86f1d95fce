"""The engine's tables that the dashboard shows and exports."""

from typing import NamedTuple


class Table(NamedTuple):
    title: str
    about: str


TABLES = {
    "nodes": Table("Per-node offsets", "A row for each input, output and workspace of each node."),
    "buffers": Table("Buffers", "A row for each buffer. Tensors that alias each other are one buffer."),
    "addresses": Table("Address table", "Where the loader finds each input and output."),
    "slots": Table("Task slots", "The task arguments that the loader patches with a caller's address."),
    "cleans": Table("Clean ranges", "The bytes that are zeroed before atomic nodes add to them."),
    "variables": Table("Variable store", "Slots that keep their address across graphs."),
    "staging": Table("Staging", "Variables that are copied into a continuous run for a broadcast."),
    "parts": Table("Hybrid parts", "The static and dynamic parts of the model."),
}
