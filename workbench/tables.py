"""The engine's tables that the dashboard shows and exports."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from engine.report.addresses import address_table, clean_table, slot_table
from engine.report.parts import part_table
from engine.report.tables import buffer_table, node_table
from engine.report.variables import staging_table, variable_table
from engine.result import Plan


class Table(NamedTuple):
    title: str
    about: str
    build: Callable[[Plan], pd.DataFrame]


TABLES = {
    "nodes": Table("Per-node offsets", "A row for each input, output and workspace of each node.", node_table),
    "buffers": Table("Buffers", "A row for each buffer. Tensors that alias each other are one buffer.", buffer_table),
    "addresses": Table("Address table", "Where the loader finds each input and output.", address_table),
    "slots": Table("Task slots", "The task arguments that the loader patches with a caller's address.", slot_table),
    "cleans": Table("Clean ranges", "The bytes that are zeroed before atomic nodes add to them.", clean_table),
    "variables": Table("Variable store", "Slots that keep their address across graphs.", variable_table),
    "staging": Table("Staging", "Variables that are copied into a continuous run for a broadcast.", staging_table),
    "parts": Table("Hybrid parts", "The static and dynamic parts of the model.", part_table),
}
