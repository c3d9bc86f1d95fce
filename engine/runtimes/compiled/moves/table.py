"""Every operator that is a set of strided copies."""

from collections.abc import Callable

from engine.ops.operator import Operator
from engine.runtimes.compiled.layer import require
from engine.runtimes.compiled.moves import joins, pads, shuffles, slices
from engine.runtimes.compiled.moves.blocks import Move
from engine.runtimes.compiled.moves.lookups import LOOKUPS, lookup_of

MOVES: dict[str, Callable[[Operator], list[Move]]] = {
    "BATCH_TO_SPACE_ND": shuffles.batch_to_space,
    "BROADCAST_TO": joins.broadcast,
    "CONCATENATION": joins.concatenation,
    "DEPTH_TO_SPACE": shuffles.depth_to_space,
    "FILL": joins.fill,
    "MIRROR_PAD": pads.mirror_pad,
    "PACK": joins.pack,
    "PAD": pads.pad,
    "PADV2": pads.pad,
    "REVERSE_V2": slices.reverse,
    "SLICE": slices.plain_slice,
    "SPACE_TO_BATCH_ND": shuffles.space_to_batch,
    "SPACE_TO_DEPTH": shuffles.space_to_depth,
    "SPLIT": slices.split,
    "SPLIT_V": slices.uneven_split,
    "STRIDED_SLICE": slices.strided_slice,
    "TILE": joins.tile,
    "TRANSPOSE": shuffles.transpose,
    "UNPACK": slices.unpack,
}


def moves_of(operator: Operator) -> list[Move]:
    """One for each output; none for an operator that does more than that. A faulty one raises UnsupportedError."""
    if operator.is_custom or not operator.outputs:
        return []
    if operator.kind in LOOKUPS:
        lookup = lookup_of(operator)
        moves = lookup.as_slice if lookup.table.dtype == operator.output.dtype else []
    else:
        moves = MOVES[operator.kind](operator) if operator.kind in MOVES else []
    require(len(moves) in (0, len(operator.outputs)), "it has several outputs")
    for move, output in zip(moves, operator.outputs, strict=False):
        for source in (block.source for block in move.blocks):
            require(source.dtype == output.dtype, "its input and its output differ in type")
            require(not source.is_packed, "its input is sparse, packed or kept in another file")
    return moves
