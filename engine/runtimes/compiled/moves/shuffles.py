"""Moves that put a tensor's elements into another order."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from engine.ops.operator import Operand, Operator
from engine.ops.padding import Paddings
from engine.runtimes.compiled.layer import connected, require
from engine.runtimes.compiled.moves.blocks import Block, Grid, Move, axis_of, integers, move_of, single
from engine.runtimes.compiled.moves.pads import MOST_BLOCKS, amounts, framed, zero_of

_TRADING_PLACES = (0, 1, 3, 2, 4, 5)  # the columns, and the rows within a block


def permutation(operator: Operator) -> tuple[int, ...]:
    """Of a TRANSPOSE: for each axis of its output, that of its input."""
    rank = len(connected(operator, 0).shape)
    order = tuple(axis_of(axis, rank) for axis in integers(operator, 1, "permutation", rank))
    require(len(set(order)) == rank, "its permutation names an axis twice")
    return order


def transpose(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    return single(source, Grid.whole(source.shape).transposed(permutation(operator)))


def space_to_depth(operator: Operator) -> list[Move]:
    source, block = _image_and_block(operator)
    batch, height, width, depth = source.shape
    require(not height % block and not width % block, "its blocks do not tile its input")
    grid = Grid.whole((batch, height // block, block, width // block, block, depth)).transposed(_TRADING_PLACES)
    return single(source, grid, (batch, height // block, width // block, depth * block**2))


def depth_to_space(operator: Operator) -> list[Move]:
    source, block = _image_and_block(operator)
    batch, height, width, depth = source.shape
    require(not depth % block**2, "its channels do not divide into its blocks")
    grid = Grid.whole((batch, height, width, block, block, depth // block**2)).transposed(_TRADING_PLACES)
    return single(source, grid, (batch, height * block, width * block, depth // block**2))


def _image_and_block(operator: Operator) -> tuple[Operand, int]:
    source, block = connected(operator, 0), operator.options["block_size"]
    require(len(source.shape) == 4, "its input does not have four axes")
    require(block > 0, "its block size is not positive")
    return source, block


def blocks_and_margins(operator: Operator) -> tuple[list[int], Paddings]:
    """Of a SPACE_TO_BATCH_ND, whose margins are added, or a BATCH_TO_SPACE_ND, whose margins are cut off."""
    block = integers(operator, 1, "block shape")
    require(0 < len(block) < len(connected(operator, 0).shape), "its block shape does not suit its input")
    require(min(block) > 0 and prod(block) <= MOST_BLOCKS, f"its block does not have 1 to {MOST_BLOCKS} elements")
    return block, amounts(operator, 2, "margin", len(block))


def space_to_batch(operator: Operator) -> list[Move]:
    source, (block, margins) = connected(operator, 0), blocks_and_margins(operator)
    shape = [source.shape[0] * prod(block), *source.shape[1:]]
    for axis, (step, added) in enumerate(zip(block, margins, strict=True), 1):
        shape[axis], rest = divmod(shape[axis] + sum(added), step)
        require(not rest, "its blocks do not tile its padded input")
    zero, phases = zero_of(operator.output), _phases(source.shape, shape, block, margins)
    return [
        move_of(
            shape, (each for space, batch, lacking in phases for each in framed(source, space, batch, lacking, zero))
        )
    ]


def batch_to_space(operator: Operator) -> list[Move]:
    source, (block, margins) = connected(operator, 0), blocks_and_margins(operator)
    shape = [source.shape[0] // prod(block), *source.shape[1:]]
    for axis, (step, cut) in enumerate(zip(block, margins, strict=True), 1):
        shape[axis] = shape[axis] * step - sum(cut)
    require(not source.shape[0] % prod(block) and min(shape) >= 0, "its blocks and margins do not suit its input")
    blocks = []
    for space, batch, lacking in _phases(shape, source.shape, block, margins):
        origin = batch
        for axis, (before, after) in enumerate(lacking):
            origin = origin.taken(axis, range(before, origin.shape[axis] - after))
        blocks.append(Block(source, origin, space))
    return [move_of(shape, blocks)]


def _phases(
    spatial: Sequence[int], batched: Sequence[int], block: Sequence[int], margins: Paddings
) -> Iterator[tuple[Grid, Grid, list[tuple[int, int]]]]:
    """For each place in the block: its elements in both tensors, and by axis how many of them lie in the margins."""
    images = spatial[0]
    for number, phase in enumerate(product(*map(range, block))):
        space, lacking = Grid.whole(spatial), [(0, 0)]
        for axis, (place, step, (before, _)) in enumerate(zip(phase, block, margins, strict=True), 1):
            skipped = len(range(place, before, step))
            space = space.taken(axis, range((place - before) % step, spatial[axis], step))
            lacking.append((skipped, batched[axis] - skipped - space.shape[axis]))
        yield space, Grid.whole(batched).taken(0, range(number * images, (number + 1) * images)), lacking
