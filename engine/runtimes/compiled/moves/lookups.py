"""Operators that pick slices of a table by their indices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.ops.operator import Operand, Operator, Shape
from engine.runtimes.compiled.layer import connected, require
from engine.runtimes.compiled.moves.blocks import Grid, Move, axis_of, single

LOOKUPS = ("GATHER", "EMBEDDING_LOOKUP")


class Lookup(NamedTuple):
    table: Operand
    indices: Operand
    axis: int = 0
    batch_axes: int = 0  # the first axes, which the table and the indices have in common

    @property
    def shape(self) -> Shape:
        return self.table.shape[: self.axis] + self.indices.shape[self.batch_axes :] + self.table.shape[self.axis + 1 :]

    @property
    def as_slice(self) -> list[Move]:
        """Empty unless the indices are constant and evenly spaced."""
        values = self.indices.values if self.indices.is_constant else None
        if values is None or values.ndim > 1 or not values.size or self.batch_axes:
            return []
        first, steps = int(values.flat[0]), np.unique(np.diff(values.ravel())).tolist() or [1]
        if len(steps) > 1 or not steps[0]:
            return []
        positions = range(first, first + values.size * steps[0], steps[0])
        return single(self.table, Grid.whole(self.table.shape).taken(self.axis, positions), self.shape)


def lookup_of(operator: Operator) -> Lookup:
    if operator.kind == "GATHER":
        table, indices, shared = connected(operator, 0), connected(operator, 1), operator.options["batch_dims"]
        axis = axis_of(operator.options["axis"], len(table.shape))
        shared += len(indices.shape) if shared < 0 else 0
        is_shared = 0 <= shared <= min(axis, len(indices.shape)) and table.shape[:shared] == indices.shape[:shared]
        require(is_shared, "its table and its indices do not have the same batch")
        lookup = Lookup(table, indices, axis, shared)
    else:
        lookup = Lookup(connected(operator, 1), connected(operator, 0))
        require(len(lookup.indices.shape) == 1 and len(lookup.table.shape) > 1, "its inputs are not a list and a table")
    _require_indices(lookup.indices, [lookup.table.shape[lookup.axis]])
    return lookup


class Addressing(NamedTuple):
    """Of a GATHER_ND, which has an index for each of the table's first axes."""

    table: Operand
    indices: Operand

    @property
    def lengths(self) -> Shape:
        return self.table.shape[: self.indices.shape[-1]]

    @property
    def shape(self) -> Shape:
        return self.indices.shape[:-1] + self.table.shape[len(self.lengths) :]


def addressing_of(operator: Operator) -> Addressing:
    table, indices = addressing = Addressing(connected(operator, 0), connected(operator, 1))
    require(indices.shape and 0 < indices.shape[-1] <= len(table.shape), "its indices do not suit its table")
    _require_indices(indices, addressing.lengths)
    return addressing


def _require_indices(indices: Operand, lengths: Sequence[int]) -> None:
    require(indices.dtype in ("int16", "int32", "int64"), f"its indices are of type {indices.dtype}")
    if indices.is_constant and indices.values is not None:
        is_inside = (indices.values >= 0) & (indices.values < np.array(lengths))
        require(is_inside.all(), "one of its indices lies outside its table")
