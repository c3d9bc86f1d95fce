"""A move makes one tensor out of blocks, each of which is a strided copy from another."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from engine.ops.operator import Operand, Operator, Shape
from engine.runtimes.compiled.layer import constant, require

MOST_AXES = 16  # of a tensor


class Grid(NamedTuple):
    """Some elements of a tensor: the one at `index` is its element number `first + sum(index * steps)`."""

    first: int
    shape: Shape
    steps: tuple[int, ...]

    @staticmethod
    def whole(shape: Sequence[int]) -> "Grid":
        return Grid(0, tuple(shape), tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))

    def taken(self, axis: int, positions: range) -> "Grid":
        step = self.steps[axis]
        narrowed = self._with(axis, (len(positions),), (step * positions.step,))
        return narrowed._replace(first=self.first + positions.start * step)

    def split(self, axis: int, *lengths: int) -> "Grid":
        """With several axes in place of one."""
        return self._with(axis, lengths, [step * self.steps[axis] for step in Grid.whole(lengths).steps])

    def transposed(self, order: Sequence[int]) -> "Grid":
        return Grid(self.first, tuple(self.shape[axis] for axis in order), tuple(self.steps[axis] for axis in order))

    def repeated(self, axis: int, times: int) -> "Grid":
        """With a new axis before this one, along which nothing changes."""
        shape, steps = self.shape, self.steps
        return Grid(self.first, (*shape[:axis], times, *shape[axis:]), (*steps[:axis], 0, *steps[axis:]))

    def squeezed(self) -> "Grid":
        return self.transposed([axis for axis, length in enumerate(self.shape) if length != 1])

    def within(self, elements: NDArray[Any]) -> NDArray[Any]:
        return as_strided(elements.ravel()[self.first :], self.shape, [step * elements.itemsize for step in self.steps])

    def _with(self, axis: int, lengths: Sequence[int], steps: Sequence[int]) -> "Grid":
        shape = (*self.shape[:axis], *lengths, *self.shape[axis + 1 :])
        return Grid(self.first, shape, (*self.steps[:axis], *steps, *self.steps[axis + 1 :]))


class Block(NamedTuple):
    """Its grids have one shape, but for axes of length 1. Each of their axes runs along one axis of its tensor."""

    source: Operand
    origin: Grid  # in the source
    target: Grid  # in the result, with steps that are all positive
    table: NDArray[np.uint8] | None = None  # what each value becomes, if it does not stay as it is


class Move(NamedTuple):
    shape: Shape
    blocks: tuple[Block, ...]  # they cover the result exactly once

    @property
    def unchanged_source(self) -> Operand | None:
        """The tensor that already holds the result's bytes, if one does."""
        if len(self.blocks) != 1:
            return None
        source, origin, target, table = self.blocks[0]
        return source if origin == target and source.count == prod(self.shape) and table is None else None

    def values(self, dtype: str) -> NDArray[Any]:
        """Only for constant sources."""
        result = np.zeros(self.shape, dtype)
        for source, origin, target, table in self.blocks:
            assert source.values is not None
            taken = origin.within(source.values)
            target.within(result)[...] = taken if table is None else table[taken]
        return result


def move_of(shape: Sequence[int], blocks: Iterable[Block]) -> Move:
    filled = (each for each in blocks if prod(each.target.shape))
    return Move(
        tuple(shape),
        tuple(each._replace(origin=each.origin.squeezed(), target=each.target.squeezed()) for each in filled),
    )


def single(source: Operand, origin: Grid, shape: Sequence[int] | None = None) -> list[Move]:
    """The elements of one grid, in its order. `shape` may join its axes, and add or drop those of length 1."""
    return [move_of(origin.shape if shape is None else shape, [Block(source, origin, Grid.whole(origin.shape))])]


def integers(operator: Operator, position: int, what: str, count: int | None = None) -> list[int]:
    values = constant(operator, position, what)
    require(values.dtype.kind == "i", f"its {what} does not consist of integers")
    require(count is None or values.size == count, f"its {what} has {values.size} elements where {count} are due")
    return values.ravel().tolist()


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"it names axis {axis} of a tensor that has {rank}")
    return axis % rank


def with_new_axis(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], 1, *shape[axis:])
