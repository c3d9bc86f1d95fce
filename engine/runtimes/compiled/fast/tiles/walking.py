"""What the loops in assembly share: pointers that move as they are used, and the walk over the rows of a filter."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import SCALAR_REACH, Code, Part, add, code
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Loops

READER, WRITER = "r3", "r4"  # the pointers of a gathering loop; r0 to r2 and lr belong to `each_row`
BYTES_REACH, WORDS_REACH = 127, 508  # the largest offset or step of a load or a store of a vector


def filled(zero: int, element: int) -> int:
    """A word of padding."""
    return int.from_bytes(zero.to_bytes(element, "little", signed=True) * (4 // element), "little")


def moving(access: str, pointer: str, step: int, reach: int) -> Code:
    """A load or a store at the pointer, which then moves on."""
    if step and abs(step) <= reach:
        return code(f"{access}, [{pointer}], #{step}")
    return code(f"{access}, [{pointer}]", add(pointer, step))


def offset_from(access: str, pointer: str, offset: int, spare: str) -> Code:
    """A scalar load or store. A far one goes through `spare`."""
    if offset <= SCALAR_REACH:
        return code(f"{access}, [{pointer}, #{offset}]")
    return code(add(spare, offset, pointer), f"{access}, [{spare}]")


def starts_of(parts: Sequence[Sequence[int]], period: int = 1) -> list[int]:
    """The lowest offset that each part reads, and then where the pointer ends.

    A part that is all padding starts where the next does. The last step repeats the one a period earlier, so that the
    last period can share a loop with those before it.
    """
    lowest = [min((each for each in part if each != PADDING), default=None) for part in parts]
    starts = [next((each for each in reversed(lowest) if each is not None), 0)]
    for each in reversed(lowest):
        starts.append(starts[-1] if each is None else each)
    starts.reverse()
    if len(parts) > period:
        starts[-1] = starts[-2] + starts[-1 - period] - starts[-2 - period]
    return starts


def each_row(loops: Loops, offsets: Ints, row_step: int, copy: Callable[[Ints], tuple[int, Part]]) -> Code:
    """r0 points to the patches, r1 to the input and r2 to the offsets of its rows, which are negative for padding.

    `copy` gives the offset at which `READER` must start, and the code for one row. `WRITER` starts `row_step` further
    for each.
    """
    geometry = loops.geometry
    start, real = copy(offsets)
    body = code(f"add {READER}, r1", real)
    if geometry.has_padded_rows:
        rare = code("b 9f", "8:", copy(np.full_like(offsets, PADDING))[1], "9:")
        body = code(f"cmp {READER}, #0", "blt 8f", body, Code(rare.lines, 1, rare.levels, rare.slots))
    advance = add("r0", row_step) if geometry.rows > 1 else ()
    row = code(f"ldr {READER}, [r2], #4", f"mov {WRITER}, r0", advance, body)
    return code(add("r1", start), loops.unrolling.repeated(row, geometry.rows, counter="lr", unrolled=32))
