"""Moves that put a border around a tensor."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.ops.operator import Operand, Operator
from engine.ops.padding import Paddings, padded_shape
from engine.runtimes.compiled.layer import SUFFIXES, connected, require
from engine.runtimes.compiled.moves.blocks import Block, Grid, Move, integers, move_of

MOST_BLOCKS = 4096  # that one input is cut into; each is a call in the generated code
_REFLECT, _SYMMETRIC = 0, 1


def pad(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    paddings = amounts(operator, 1, "padding", len(source.shape))
    filler, shape = operator.input(2) or zero_of(operator.output), padded_shape(source.shape, paddings)
    require(filler.count == 1, "it pads with more than one value")
    return [move_of(shape, framed(source, Grid.whole(source.shape), Grid.whole(shape), paddings, filler))]


def mirror_pad(operator: Operator) -> list[Move]:
    source, mode = connected(operator, 0), operator.options["mode"]
    paddings = amounts(operator, 1, "padding", len(source.shape))
    require(mode in (_REFLECT, _SYMMETRIC), f"its mode {mode} is unknown")
    skipped, shape = int(mode == _REFLECT), padded_shape(source.shape, paddings)
    blocks = [Block(source, Grid.whole(source.shape), Grid.whole(shape))]
    for axis, (length, (before, after)) in enumerate(zip(source.shape, paddings, strict=True)):
        require(max(before, after) <= max(length - skipped, 0), "its padding is wider than what it mirrors")
        parts = (
            (range(skipped, skipped + before)[::-1], range(before)),
            (range(length), range(before, before + length)),
            (range(length - skipped - after, length - skipped)[::-1], range(before + length, shape[axis])),
        )
        blocks = [
            Block(source, block.origin.taken(axis, taken), block.target.taken(axis, placed))
            for block in blocks
            for taken, placed in parts
            if placed
        ]
        require(len(blocks) <= MOST_BLOCKS, "it pads too many axes")
    return [move_of(shape, blocks)]


def framed(
    source: Operand, origin: Grid, target: Grid, paddings: Sequence[tuple[int, int]], filler: Operand
) -> Iterator[Block]:
    for axis, (before, after) in enumerate(paddings):
        length = target.shape[axis]
        for border in (target.taken(axis, range(before)), target.taken(axis, range(length - after, length))):
            yield Block(filler, Grid(0, border.shape, (0,) * len(border.shape)), border)
        target = target.taken(axis, range(before, length - after))
    yield Block(source, origin, target)


def amounts(operator: Operator, position: int, what: str, axes: int) -> Paddings:
    numbers = integers(operator, position, what, 2 * axes)
    require(all(0 <= number < 2**31 for number in numbers), f"its {what} is negative or too large")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def zero_of(tensor: Operand) -> Operand:
    """The references take the zero point of 8-bit types only."""
    require(tensor.dtype in SUFFIXES, f"it works on {tensor.dtype}")
    zero = tensor.zero_point if tensor.dtype in ("int8", "uint8") else 0
    value = np.array(zero).astype(tensor.dtype)
    require(value == zero, f"its zero point {zero} is no {tensor.dtype}")
    return Operand("(zero)", (), tensor.dtype, data=value.tobytes())
