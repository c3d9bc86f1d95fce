"""Checking a program that runs row by row, by replaying it on tagged bytes.

Each write leaves a tag, and a row must still carry its own when it is read. No byte is given the same tag twice, so it
is enough to look before a row's first read and after its last.
"""

from collections.abc import Iterator
from typing import NamedTuple

from engine.check.placement import Placement
from engine.ir.fault import Fault, overlap
from engine.ir.rows import Region, RowRead, RowWork

# The moments within a turn.
_BEFORE, _WRITING, _AFTER = range(3)


class _Touch(NamedTuple):
    turn: int  # counted through the whole program
    moment: int
    step: int
    tensor: str
    lap: int  # how often the rows have gone round its ring
    start: int
    stop: int


def row_faults(layout: Placement) -> Iterator[Fault]:
    program = layout.program
    if flaws := [flaw for region in program.regions for flaw in _flaws(layout, region)]:
        yield from (Fault("rows", flaw) for flaw in flaws)
        return
    touches = sorted(touch for touch in _touches(layout) if touch.start < touch.stop)
    for space in dict.fromkeys(layout.space.values()):
        yield from _replay(layout, space, [touch for touch in touches if layout.space[touch.tensor] == space])


def _flaws(layout: Placement, region: Region) -> Iterator[str]:
    """In the schedule itself, whatever the addresses."""
    program = layout.program
    for position, work in enumerate(region.work):
        node = program.steps[region.first + position].name
        if region.order.count(position) != work.turns:
            yield f"node {node!r} needs {work.turns:,} turns, and gets {region.order.count(position):,}"
        if any(read.tensor == work.output and not read.is_elementwise for read in work.reads):
            yield f"node {node!r} reads {work.output!r} while it writes it"
        for name, row_bytes in ((work.output, work.row_bytes), *((each.tensor, each.row_bytes) for each in work.reads)):
            if program.values[name].size < row_bytes or program.values[name].size % row_bytes:
                yield f"node {node!r} takes {name!r} in rows of {row_bytes:,} bytes, which do not fill its room"


def _touches(layout: Placement) -> Iterator[_Touch]:
    program = layout.program
    variables = [name for name, value in program.values.items() if value.spec.kind == "variable"]
    for name in (*program.inputs, *variables):
        yield from _whole(layout, name, -1, _WRITING, 0)
        yield from _whole(layout, name, -1, _AFTER, 0)
    elapsed = 0
    for region in program.regions:
        turns: list[list[int]] = [[] for _ in region.work]
        for turn, position in enumerate(region.order, elapsed):
            turns[position].append(turn)
        # Any step of a region may use a workspace, in any of its turns.
        for step in range(region.first, region.last + 1):
            for name in program.steps[step].workspaces:
                yield from _whole(layout, name, elapsed, _WRITING, step)
                yield from _whole(layout, name, elapsed + len(region.order) - 1, _AFTER, step)
        elapsed += len(region.order)
        for step, (work, own) in enumerate(zip(region.work, turns, strict=True), region.first):
            yield from _of_step(layout, step, work, own)
    for name in (*program.outputs, *variables):
        yield from _whole(layout, name, elapsed, _BEFORE, len(program.steps) - 1)


def _of_step(layout: Placement, step: int, work: RowWork, turns: list[int]) -> Iterator[_Touch]:
    if work.output not in layout.offset:
        return
    for row, turn in enumerate(turns[work.turns_per_row - 1 :: work.turns_per_row]):
        yield _Touch(turn, _WRITING, step, work.output, *_place(layout, work.output, row, work.row_bytes))
    for read in (read for read in work.reads if read.tensor in layout.offset):
        for row, (first, last) in _readings(read, work.turns).items():
            place = _place(layout, read.tensor, row, read.row_bytes)
            yield _Touch(turns[first], _BEFORE, step, read.tensor, *place)
            is_on_top = read.is_elementwise and place[1:] == _place(layout, work.output, last, work.row_bytes)[1:]
            yield _Touch(turns[last], _BEFORE if is_on_top else _AFTER, step, read.tensor, *place)


def _readings(read: RowRead, turns: int) -> dict[int, tuple[int, int]]:
    """For each row that is read at all, the first and the last turn that reads it."""
    found: dict[int, tuple[int, int]] = {}
    for turn, (first_row, stop) in enumerate(read.table):
        found |= {row: (found.get(row, (turn,))[0], turn) for row in range(first_row, stop)}
    height, made = read.rows // read.images, turns // read.images
    for row in () if read.table else range(read.rows):
        image, position = row // height, row % height * read.spread + read.before
        first, last = max(0, (position - read.window) // read.stride + 1), min(made - 1, position // read.stride)
        if first <= last:
            found[row] = image * made + first, image * made + last
    return found


def _place(layout: Placement, tensor: str, row: int, row_bytes: int) -> tuple[int, int, int]:
    """A row's lap, and its bytes."""
    lap, into = divmod(row * row_bytes, layout.program.values[tensor].size)
    return lap, layout.offset[tensor] + into, layout.offset[tensor] + into + row_bytes


def _whole(layout: Placement, tensor: str, turn: int, moment: int, step: int) -> Iterator[_Touch]:
    if tensor in layout.offset:
        start = layout.offset[tensor]
        yield _Touch(turn, moment, step, tensor, 0, start, start + layout.program.values[tensor].size)


def _replay(layout: Placement, space: str, touches: list[_Touch]) -> Iterator[Fault]:
    """Bytes that are always touched together share one tag, so the work does not grow with their number."""
    edges = sorted({edge for touch in touches for edge in (touch.start, touch.stop)})
    index_of = {edge: index for index, edge in enumerate(edges)}
    tags: list[tuple[str, int] | None] = [None] * len(edges)
    reported = set()
    for _, moment, step, tensor, lap, start, stop in touches:
        first, end, tag = index_of[start], index_of[stop], (tensor, lap)
        if moment == _WRITING:
            tags[first:end] = [tag] * (end - first)
        elif tags[first:end].count(tag) < end - first:
            at = next(at for at in range(first, end) if tags[at] != tag)
            other = (tags[at] or tag)[0]
            if (tensor, other) not in reported:
                reported.add((tensor, other))
                yield _lost(layout, (tensor, other), space, (edges[at], edges[at + 1]), step)


def _lost(layout: Placement, names: tuple[str, str], space: str, where: tuple[int, int], step: int) -> Fault:
    tensor, other = names
    node = layout.program.steps[step].name
    if other != tensor:
        return overlap(names, space, *where, step, f"{other!r} lies there when node {node!r} needs {tensor!r}")
    message = f"node {node!r} needs a row of {tensor!r} that is not made yet, or has left its ring"
    return Fault("rows", message, (tensor,), space, *where, step)
