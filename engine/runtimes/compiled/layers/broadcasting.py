"""How a row of output finds its elements in two operands that are repeated along some axes."""

from math import prod
from typing import Any, NamedTuple

from engine.ops.operator import Operand, Shape
from engine.ops.reach import Reach
from engine.runtimes.compiled.layer import Read, require, row_axis, row_count, row_for_row
from engine.runtimes.compiled.layers.elements import require_lengths

_MOST_REPEATS = 3  # what `struct follower` has room for; seven axes need no more


class Pairing(NamedTuple):
    rows: int
    settings: dict[str, Any]  # fills a `struct pairing`
    reads: tuple[Read, Read]


def pairing_of(left: Operand, right: Operand, output: Operand) -> Pairing:
    rank = max(len(left.shape), len(right.shape))
    lefts, rights = ((1,) * (rank - len(each.shape)) + each.shape for each in (left, right))
    fits = all(a == b or 1 in (a, b) for a, b in zip(lefts, rights, strict=True))
    require(fits, f"the shapes {list(left.shape)} and {list(right.shape)} of its inputs do not fit together")
    shape = tuple(b if a == 1 else a for a, b in zip(lefts, rights, strict=True))
    require_lengths(output, shape)
    in_row = row_axis(shape) + 1
    in_span = _first_axis_of_span(lefts, rights, in_row)
    settings = {
        "spans": prod(shape[in_row:in_span]),
        "length": prod(shape[in_span:]),
        "left": _follower(left, lefts, shape, in_span),
        "right": _follower(right, rights, shape, in_span),
    }
    return Pairing(row_count(shape), settings, (_read(left, lefts, shape), _read(right, rights, shape)))


def _first_axis_of_span(lefts: Shape, rights: Shape, in_row: int) -> int:
    """From there on, each operand has all of the output's axes or none."""
    seen = set()
    for axis in reversed(range(in_row, len(lefts))):
        seen.add((lefts[axis] > 1, rights[axis] > 1))
        if len(seen - {(False, False)}) > 1:
            return axis + 1
    return in_row


def _follower(operand: Operand, own: Shape, shape: Shape, in_span: int) -> dict[str, Any]:
    covers: dict[int, int] = {}  # by block; neighbouring axes repeat the same one
    for axis in reversed(range(in_span)):
        if own[axis] != shape[axis]:
            block = prod(own[axis + 1 : in_span])
            covers[block] = covers.get(block, block) * shape[axis]
    require(len(covers) <= _MOST_REPEATS, f"its input {operand.name!r} is repeated along too many separate axes")
    return {
        "step": int(own[in_span:] == shape[in_span:]),
        "span_bytes": operand.size // prod(own[:in_span]),
        "spans_per_row": prod(own[row_axis(shape) + 1 : in_span]),
        "repeats": len(covers),
        "block": list(covers),
        "cover": list(covers.values()),
    }


def _read(operand: Operand, own: Shape, shape: Shape) -> Read:
    rows, made = prod(own[: row_axis(shape) + 1]), row_count(shape)
    if rows == made:
        return row_for_row(operand, rows, is_elementwise=own == shape)
    if own[0] > 1:  # a row for each image of the batch
        return Read(operand, rows, Reach(0, window=made // rows, before=made // rows - 1, spread=made // rows))
    return Read(operand, rows)
