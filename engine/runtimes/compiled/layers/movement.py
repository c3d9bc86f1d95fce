"""Layers that only move data."""

from collections import defaultdict
from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.base.limits import MAX_COMPILED_BYTES, MAX_TURNS
from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Builder,
    Call,
    Layer,
    Read,
    UnsupportedError,
    connected,
    require,
    row_axis,
    row_count,
    row_for_row,
)
from engine.runtimes.compiled.layers.checks import require_shape
from engine.runtimes.compiled.moves.blocks import Block, Move
from engine.runtimes.compiled.moves.reshapes import COPIES, require_plain_copy
from engine.runtimes.compiled.moves.table import MOVES, moves_of

UNTOLD = "(untold)"  # an operator that cannot be judged, as its shapes depend on one that is refused


class _Loop(NamedTuple):
    """One axis of a block."""

    times: int
    to: int
    rows: int
    columns: int


class _Copy(NamedTuple):
    """A block, with both its tensors cut into rows. It starts at `row` and `column` of its source."""

    first_turn: int
    to: int
    row: int
    column: int
    over_turns: list[_Loop]  # whose `to` counts rows, the longest step first
    within_turn: list[_Loop]


def copied(operator: Operator) -> list[Layer]:
    """What remains of a view that needs bytes of its own."""
    require_plain_copy(operator)
    source, output = connected(operator, 0), operator.output
    suffix, rows = suffix_of(output), row_count(source.shape)
    rows = gcd(rows, row_count(output.shape)) if source.is_constant or source.is_variable else rows
    read = row_for_row(source, rows, is_elementwise=True)
    call = Call(f"copy_row_{suffix}", {"length": output.count // rows}, (read, None))
    return [Layer(operator, output, rows, (call,))]


def moved(operator: Operator) -> list[Layer]:
    return [_layer(operator, *pair) for pair in zip(operator.outputs, moves_of(operator), strict=True)]


def _layer(operator: Operator, output: Operand, move: Move) -> Layer:
    require_shape(output, move.shape)
    suffix, turns = suffix_of(output), row_count(output.shape)
    by_source: defaultdict[Operand, list[Block]] = defaultdict(list)
    for block in move.blocks:
        by_source[block.source].append(block)
    calls = []
    for source, blocks in by_source.items():
        suffix_of(source)
        read = _read(source, blocks, output)
        calls += [_call(block, _cut(block, read.rows, output), read, suffix) for block in blocks]
    return Layer(operator, output, turns, tuple(calls))


def _read(source: Operand, blocks: Sequence[Block], output: Operand) -> Read:
    """Where every turn needs all rows, as from planes to pixels, finer rows may let an output overlap the source."""
    if source.is_constant:
        return Read(source)
    axis = row_axis(source.shape)
    for rows in (prod(source.shape[: each + 1]) for each in range(axis, max(axis + 1, len(source.shape) - 1))):
        first, stop = _rows_needed([_cut(block, rows, output) for block in blocks], rows, row_count(output.shape))
        if first.any() or (stop < rows).any():
            return Read(source, rows, table=list(zip(first.tolist(), stop.tolist(), strict=True)))
        if row_count(output.shape) == 1:
            break
    return Read(source, row_count(source.shape))


def _rows_needed(copies: Sequence[_Copy], rows: int, turns: int) -> tuple[Ints, Ints]:
    """By turn `[first, stop)`, widened so that both only rise. A turn that reads nothing has `[0, 0)`."""
    first, stop = np.full(turns, rows), np.zeros(turns, np.int64)
    for copy in copies:
        turn, row = np.array([copy.first_turn]), np.array([copy.row])
        for loop in copy.over_turns:
            counts = np.arange(loop.times)[:, None]
            turn, row = (turn + counts * loop.to).ravel(), (row + counts * loop.rows).ravel()
        spans = [(loop.times - 1) * loop.rows for loop in copy.within_turn]
        first[turn] = np.minimum(first[turn], row + sum(min(span, 0) for span in spans))
        stop[turn] = np.maximum(stop[turn], row + sum(max(span, 0) for span in spans) + 1)
    is_busy = stop > 0
    return np.minimum.accumulate(first[::-1])[::-1] * is_busy, np.maximum.accumulate(stop) * is_busy


def _cut(block: Block, rows: int, output: Operand) -> _Copy:
    width, made_width = block.source.count // rows, output.count // row_count(output.shape)
    over_turns: list[_Loop] = []
    within_turn: list[_Loop] = []
    axes = zip(block.target.steps, block.origin.steps, block.target.shape, strict=True)
    for to, step, times in sorted(axes, reverse=True):
        steps = (0, step) if step % width else (step // width, 0)
        if to % made_width:
            _nest(within_turn, _Loop(times, to, *steps))
        else:
            _nest(over_turns, _Loop(times, to // made_width, *steps))
    return _Copy(*divmod(block.target.first, made_width), *divmod(block.origin.first, width), over_turns, within_turn)


def _nest(loops: list[_Loop], inner: _Loop) -> None:
    """Two loops are one if the outer goes on just where the inner ends."""
    if loops and loops[-1][1:] == tuple(step * inner.times for step in inner[1:]):
        inner = inner._replace(times=inner.times * loops.pop().times)
    loops.append(inner)


def _call(block: Block, copy: _Copy, read: Read, suffix: str) -> Call:
    loops = list(copy.within_turn)
    is_fill = bool(loops) and loops[-1][1:] == (1, 0, 0) and block.table is None
    run = loops.pop().times if is_fill or (loops and loops[-1][1:] == (1, 0, 1)) else 1
    # The kernel divides to find each line, so the longest loop that stays in one row becomes the line.
    line = max((loop for loop in loops if not loop.rows), default=_Loop(1, 0, 0, 0))
    loops = [loop for loop in loops if loop is not line]
    settings = {
        "first_turn": copy.first_turn,
        "start": {"to": copy.to, "row": copy.row, "column": copy.column},
        "turn_loops": len(copy.over_turns),
        "line_loops": len(loops),
        "lines": prod(loop.times for loop in loops),
        "runs": line.times,
        "to_step": line.to,
        "from_step": line.columns,
        "run": run,
        "is_fill": is_fill,
    }
    listed = np.array([*copy.over_turns, *loops], np.int32) if copy.over_turns or loops else None
    if block.table is None:
        return Call(f"copy_block_{suffix}", settings, (read, listed, None))
    return Call("rescale_block", settings, (read, listed, block.table))


def suffix_of(tensor: Operand) -> str:
    """Of a tensor that the kernels can count through."""
    require(tensor.dtype in SUFFIXES, f"it works on {tensor.dtype}")
    require(tensor.count, f"its tensor {tensor.name!r} is empty")
    is_small = tensor.size <= MAX_COMPILED_BYTES and (tensor.is_constant or row_count(tensor.shape) <= MAX_TURNS)
    require(is_small, f"its tensor {tensor.name!r} is too large")
    return SUFFIXES[tensor.dtype]


def _refusing(cause: str) -> Builder:
    def refuse(_: Operator) -> list[Layer]:
        raise UnsupportedError(cause)

    return refuse


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(MOVES, moved),
    **dict.fromkeys(COPIES, copied),
    UNTOLD: lambda _: [],
    # These are left only where simplifying could not do away with them.
    **dict.fromkeys(("SHAPE", "ZEROS_LIKE"), _refusing("the shape of its input is known only when the model runs")),
    **dict.fromkeys(("RANGE", "BROADCAST_ARGS"), _refusing("its inputs are not constant, or its result is too large")),
    "CALL_ONCE": _refusing("it does more than give variables constant values before their first use"),
    "VAR_HANDLE": _refusing("its variable is used by other operators than READ_VARIABLE and ASSIGN_VARIABLE"),
}
