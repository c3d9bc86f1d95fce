"""Moves that take a part of a tensor."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from engine.ops.operator import Operand, Operator, Shape
from engine.runtimes.compiled.layer import connected, require
from engine.runtimes.compiled.moves.blocks import Grid, Move, axis_of, integers, single, with_new_axis


def plain_slice(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    rank, grid = len(source.shape), Grid.whole(source.shape)
    starts, sizes = integers(operator, 1, "start", rank), integers(operator, 2, "size", rank)
    for axis, (start, size, length) in enumerate(zip(starts, sizes, source.shape, strict=True)):
        stop = length if size == -1 else start + size
        require(0 <= start <= stop <= length, "it reaches outside its input")
        grid = grid.taken(axis, range(start, stop))
    return single(source, grid)


def strided_slice(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    starts = integers(operator, 1, "start")
    stops, strides = integers(operator, 2, "end", len(starts)), integers(operator, 3, "stride", len(starts))
    grid, axis = Grid.whole(source.shape), 0
    shape: list[int] = []
    for entry in _entries(operator, len(starts), len(source.shape)):
        if entry is None:  # an axis that it does not mention
            shape.append(source.shape[axis])
        elif _is_set(operator, "new_axis_mask", entry):
            shape.append(1)
            continue
        else:
            bounds = slice(starts[entry], stops[entry], strides[entry])
            positions = _positions(operator, entry, bounds, source.shape[axis])
            grid = grid.taken(axis, positions)
            shape += [] if _is_set(operator, "shrink_axis_mask", entry) else [len(positions)]
        axis += 1
    return single(source, grid, shape)


def _entries(operator: Operator, count: int, rank: int) -> Iterator[int | None]:
    """The entries of its lists, with None for each axis that the ellipsis, or else the end, stands for."""
    ellipses = [entry for entry in range(count) if _is_set(operator, "ellipsis_mask", entry)]
    named = sum(
        entry not in ellipses and not _is_set(operator, "new_axis_mask", entry) for entry in range(min(count, 64))
    )
    require(len(ellipses) <= 1 and named <= rank, "it slices more axes than its input has")
    gap = ellipses[0] if ellipses else count
    yield from range(gap)
    yield from [None] * (rank - named)
    yield from range(gap + 1, count)


def _positions(operator: Operator, entry: int, bounds: slice, length: int) -> range:
    require(bounds.step, "one of its strides is 0")
    start = None if _is_set(operator, "begin_mask", entry) else bounds.start
    rest = range(length)[start :: bounds.step]
    if _is_set(operator, "shrink_axis_mask", entry):
        require(bounds.step > 0 and rest, "it picks an element outside its input, or with a negative stride")
        return rest[:1]
    stop = bounds.stop + rest.start if operator.options["offset"] else bounds.stop
    return range(length)[start : None if _is_set(operator, "end_mask", entry) else stop : bounds.step]


def _is_set(operator: Operator, mask: str, entry: int) -> bool:
    return entry < 32 and bool(operator.options[mask] >> entry & 1)


def split(operator: Operator) -> list[Move]:
    source, count = connected(operator, 1), len(operator.outputs)
    axis = axis_of(integers(operator, 0, "axis", 1)[0], len(source.shape))
    return _parts(source, axis, [source.shape[axis] // count] * count)


def uneven_split(operator: Operator) -> list[Move]:
    source, sizes = connected(operator, 0), integers(operator, 1, "list of sizes", len(operator.outputs))
    axis = axis_of(integers(operator, 2, "axis", 1)[0], len(source.shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    return _parts(source, axis, sizes)


def unpack(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    axis = axis_of(operator.options["axis"], len(source.shape))
    parts = _parts(source, axis, [1] * len(operator.outputs))
    return [part._replace(shape=source.shape[:axis] + source.shape[axis + 1 :]) for part in parts]


def _parts(source: Operand, axis: int, sizes: Sequence[int]) -> list[Move]:
    require(min(sizes) >= 0 and sum(sizes) == source.shape[axis], "its parts do not add up to its input")
    grid, ends = Grid.whole(source.shape), zip(accumulate(sizes), sizes, strict=True)
    return [move for end, size in ends for move in single(source, grid.taken(axis, range(end - size, end)))]


def reverse(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    grid = Grid.whole(source.shape)
    for axis in {axis_of(each, len(source.shape)) for each in integers(operator, 1, "list of axes")}:
        grid = grid.taken(axis, range(source.shape[axis])[::-1])
    return single(source, grid)


def part_shape(operator: Operator, move: Move) -> Shape:
    """Of one result of a split, with the rank of its input."""
    if operator.kind != "UNPACK":
        return move.shape
    axis = axis_of(operator.options["axis"], len(move.shape) + 1)
    return with_new_axis(move.shape, axis)
