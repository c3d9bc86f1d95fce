"""Copying patches, a vector at a time. A store may pass the end of its piece, which a later store mends."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import Code, Part, code
from engine.runtimes.compiled.fast.lanes import VECTOR_BYTES, first_lanes
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Loops, Source
from engine.runtimes.compiled.fast.tiles.walking import BYTES_REACH, READER, WRITER, each_row, moving, starts_of


class Piece(NamedTuple):
    """At most one vector. All in bytes."""

    source: int  # or `PADDING`
    target: int
    length: int


def gathering(
    loops: Loops,
    source: Source,
    offsets: Ints,
    row_step: int,
    pieces: Callable[[Ints], list[list[Piece]]],
    width: int = VECTOR_BYTES,
) -> Code:
    """`pieces` cuts a row into moves of `width` bytes, in lists that are alike and so can share a loop."""
    geometry, rolled = loops.geometry, loops.unrolling.rolled

    def copy(own: Ints) -> tuple[int, Part]:
        lists = pieces(own)
        flat, period = [piece for each in lists for piece in each], len(lists[-1])
        sources = starts_of([[each.source] for each in flat], period)
        targets = starts_of([[each.target] for each in flat], period)
        steps = iter(zip(_steps(sources), _steps(targets), strict=True))
        moves = [
            rolled([_move(piece, *next(steps), source.room, width) for piece in each], counter="r12", unrolled=32)
            for each in lists
        ]
        return sources[0], rolled(moves, spare="r12", unrolled=48)

    has_padding = geometry.has_padded_rows or (offsets == PADDING).any()
    padding = (f"mov r3, #{source.zero}", f"vdup.{8 * geometry.element} q1, r3") if has_padding else ()
    return code(padding, each_row(loops, offsets, row_step, copy))


def _steps(starts: Sequence[int]) -> Iterator[int]:
    return (after - before for before, after in pairwise(starts))


def _move(piece: Piece, source_step: int, target_step: int, room: int, width: int) -> Code:
    bits = 8 * VECTOR_BYTES // width  # of the lane that each byte passes through
    if piece.source == PADDING:
        return moving(f"vstrb.{bits} q1", WRITER, target_step, BYTES_REACH)
    is_inside = piece.source + width <= room
    return code(
        () if is_inside else (first_lanes(piece.length, bits, "r5"), "vpst"),
        moving(f"vldrb{'' if is_inside else 't'}.u{bits} q0", READER, source_step, BYTES_REACH),
        moving(f"vstrb.{bits} q0", WRITER, target_step, BYTES_REACH),
    )
