"""The one form in which all packing methods see a problem.

Each rigid group of buffers is a *shape*, made of rectangles called *pieces*, which are sections wide and bytes high.
Pieces of different shapes may conflict only if they share a section. On one stream, they then do.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import UNSET, Bools, Ints
from engine.packing.groups import MAX_ADDRESS, Groups, groups_of
from engine.packing.lives import Spans, distinct, held_spans, in_sections, labels_meet, loads, on_timelines, widened
from engine.packing.problem import Problem

Floats = NDArray[np.float64]


class ShapePieces(NamedTuple):
    """The rectangles of all shapes, in order of shape."""

    group: Ints  # its shape
    first: Ints  # it covers the sections [first, end)
    end: Ints
    shift: Ints  # its offset less that of its shape
    size: Ints


class Shapes(NamedTuple):
    """The groups to be placed, in order of their first section."""

    pieces_from: Ints  # group g owns the pieces [pieces_from[g], pieces_from[g + 1])
    first: Ints
    end: Ints
    extent: Ints  # from its offset to its last byte
    alignment: Ints
    pin: Ints


@dataclass(frozen=True, eq=False)
class Geometry:
    """A *placement* has one offset per shape, counted from `base`."""

    problem: Problem
    pieces: ShapePieces
    shapes: Shapes
    buffer: Ints  # of each piece
    group: Ints  # the problem's number for each shape
    settled: Ints  # per group of the problem: its offset, if it is not among the shapes
    base: int  # the bytes below go to buffers that conflict with all others, which need no search
    least_peak: int  # what the settled groups need
    unit: int  # no plan gains from an offset that is not a multiple of this
    exact: bool  # pieces that share a section always conflict
    load: Ints  # per section
    headroom: int  # a placement that starts no higher than this stays within 64 bits

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def boxes_only(self) -> bool:
        """Whether every shape is one full rectangle."""
        return len(self.buffer) == len(self) and bool((self.pieces.size == self.shapes.extent).all())

    @cached_property
    def plain(self) -> bool:
        """Whether this is the textbook problem: rectangles that may lie anywhere."""
        unconstrained = (self.shapes.alignment == 1) & (self.shapes.pin == UNSET)
        return self.exact and self.boxes_only and bool(unconstrained.all())

    @cached_property
    def crowding(self) -> Ints:
        """Per shape, the load of the fullest section that it covers."""
        first, end = self.pieces.first, self.pieces.end
        of_piece, fullest, width = np.zeros_like(first), self.load, 1
        while (wide := np.flatnonzero(end - first >= width)).size:  # fullest[s] looks at `width` sections from s
            of_piece[wide] = np.maximum(fullest[first[wide]], fullest[end[wide] - width])
            fullest, width = np.maximum(fullest[:-width], fullest[width:]), 2 * width
        return np.maximum.reduceat(of_piece, self.shapes.pieces_from[:-1])

    @cached_property
    def duration(self) -> Floats:
        """How many steps each shape lasts."""
        starts = self.shapes.pieces_from[:-1]
        lower = np.minimum.reduceat(self.problem.lower[self.buffer], starts)
        upper = np.maximum.reduceat(self.problem.upper[self.buffer], starts)
        return np.maximum(upper.astype(np.float64) - lower, 1)

    def peak(self, placement: Ints) -> int:
        return max(self.least_peak, self.base + int((placement + self.shapes.extent).max(initial=0)))

    def offsets(self, placement: Ints) -> Ints:
        """The offset of each buffer."""
        of_group = self.settled.copy()
        of_group[self.group] = self.base + placement
        return of_group[self.problem.group] + self.problem.shift


def geometry_of(problem: Problem, stacks_lasting: bool = True) -> Geometry:
    groups = groups_of(problem)
    spans = in_sections(held_spans(problem))
    settled = np.maximum(groups.pin, 0)

    lasting = _lasting(problem, groups, spans) & stacks_lasting
    sizes = spans.size[lasting]
    settled[problem.group[spans.buffer[lasting]]] = np.cumsum(sizes) - sizes
    if len(sizes):
        spans = in_sections(spans.take(~lasting))

    spans, exact = _as_intervals(problem, spans)
    spans, group, pieces_from = _by_group(problem, spans)
    shape = np.repeat(np.arange(len(group)), np.diff(pieces_from))
    pieces = ShapePieces(shape, spans.lower, spans.upper, problem.shift[spans.buffer] + spans.start, spans.size)
    extent, alignment, pin = (column[group] for column in groups)
    unit = _unit(np.concatenate([pieces.size, pieces.shift, extent, pin[pin != UNSET]]), alignment)
    shapes = Shapes(
        pieces_from=pieces_from,
        first=np.minimum.reduceat(pieces.first, pieces_from[:-1]),
        end=np.maximum.reduceat(pieces.end, pieces_from[:-1]),
        extent=extent,
        alignment=np.where(unit % alignment == 0, 1, alignment),
        pin=pin,
    )
    return Geometry(
        problem=problem,
        pieces=pieces,
        shapes=shapes,
        buffer=spans.buffer,
        group=group,
        settled=settled,
        base=int(sizes.sum()),
        least_peak=int((settled + groups.extent)[groups.extent > 0].max(initial=0)),
        unit=unit,
        exact=exact,
        load=loads(spans),
        headroom=MAX_ADDRESS - groups.ceiling,
    )


def _lasting(problem: Problem, groups: Groups, spans: Spans) -> Bools:
    """The spans that live throughout, if stacking them at the bottom disturbs no pin, hint or alignment."""
    alignment = math.lcm(*distinct(groups.alignment).tolist())
    if (problem.pin != UNSET).any() or (problem.hint != UNSET).any() or alignment > spans.size.max(initial=0):
        return np.zeros(len(spans.buffer), dtype=np.bool_)
    group = problem.group[spans.buffer]
    throughout = (spans.lower == 0) & (spans.upper == spans.upper.max()) & (problem.label[spans.buffer] == 0)
    alone = (np.bincount(group)[group] == 1) & (spans.size == groups.extent[group])
    lasting = throughout & alone & (spans.size % alignment == 0)
    return lasting & (not lasting.any() or _solid(problem, groups, spans.take(~alone)))


def _solid(problem: Problem, groups: Groups, spans: Spans) -> bool:
    """Whether these spans' groups have no hole, in which a buffer that lives throughout might better lie."""
    group, low = problem.group[spans.buffer], problem.shift[spans.buffer] + spans.start
    # Addresses become ranks, and each group gets its own range of them, so one running maximum serves all groups.
    addresses = np.concatenate([np.zeros_like(low), low, low + spans.size, groups.extent[group]])
    bottom, low, high, top = np.unique(addresses, return_inverse=True)[1].reshape(4, -1) + group * len(addresses)
    order = np.argsort(np.concatenate([low, top]), kind="stable")
    starts, ends, bottom = (np.concatenate(pair)[order] for pair in ((low, top), (high, top), (bottom, bottom)))
    reached = np.maximum.accumulate(np.append(0, ends))[:-1]
    return bool((starts <= np.maximum(reached, bottom)).all())


def _as_intervals(problem: Problem, spans: Spans) -> tuple[Spans, bool]:
    """Spans that meet wherever their buffers conflict, and whether they meet nowhere else."""
    exact = problem.clocks is None
    if problem.clocks is not None:
        spans = in_sections(widened(spans, problem.clocks))
    if not labels_meet(spans, problem.label):
        return spans, exact
    apart = on_timelines(spans, problem.label)
    return (spans, False) if apart is None else (apart, exact)


def _by_group(problem: Problem, spans: Spans) -> tuple[Spans, Ints, Ints]:
    """The spans with each group's together, the groups in order of first section, and where each group begins."""
    group = problem.group[spans.buffer]
    first = np.full(len(problem), np.iinfo(np.int64).max)
    np.minimum.at(first, group, spans.lower)
    order = np.argsort(first[group] * len(problem) + group, kind="stable")
    begins = np.flatnonzero(np.diff(group[order], prepend=-1))
    return spans.take(order), group[order][begins], np.append(begins, len(order))


def _unit(lengths: Ints, alignment: Ints) -> int:
    """A common divisor of the lengths that each alignment either divides or is a multiple of."""
    unit = max(int(np.gcd.reduce(lengths)), 1)
    while (finer := math.gcd(unit, int(np.gcd.reduce(alignment[unit % alignment != 0])))) != unit:
        unit = finer
    return unit
