"""Arithmetic on shapes that operators of every format share."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

Shape = tuple[int, ...]


def with_length(shape: Sequence[int], axis: int, length: int) -> Shape:
    lengths = list(shape)
    lengths[axis] = length
    return tuple(lengths)


def broadcast_shape(*shapes: Shape) -> Shape:
    """Shapes line up at their last axis. Where lengths differ and none is 1, it takes the longest."""
    return tuple(map(max, zip_longest(*map(reversed, shapes), fillvalue=1)))[::-1]


def broadcasts_to(shape: Shape, result: Shape) -> bool:
    """Along the axes that both have."""
    return all(length in (1, wanted) for length, wanted in zip(reversed(shape), reversed(result), strict=False))


def remaining_axes(rank: int, reduced: Iterable[int]) -> list[int]:
    """Those that a reduction leaves. A negative axis counts from the end."""
    return sorted(set(range(rank)) - {axis % rank for axis in reduced})


def reduced_shape(shape: Shape, axes: Iterable[int], keeps_axes: bool) -> Shape:
    remaining = remaining_axes(len(shape), axes)
    if keeps_axes:
        return tuple(length if axis in remaining else 1 for axis, length in enumerate(shape))
    return tuple(shape[axis] for axis in remaining)


def product_shape(left: Shape, right: Shape, flips_left: bool, flips_right: bool) -> Shape:
    """Of batches of matrices, either of which may be transposed first."""
    return (*broadcast_shape(left[:-2], right[:-2]), left[-1 if flips_left else -2], right[-2 if flips_right else -1])
