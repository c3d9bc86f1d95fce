"""The list of all conflicts between shapes. It is exact on several streams, and quick to use while it is short."""

from typing import NamedTuple

import numpy as np

from engine.base.arrays import Bools, Ints
from engine.packing.geometry import Geometry
from engine.packing.problem import Clocks, Problem

MAX_PAIRS = 3_000_000


class Conflicts(NamedTuple):
    """Shape s may not lie strictly between `low` and `high` bytes above `other`, for each of its entries."""

    entries_from: Ints  # shape s owns the entries [entries_from[s], entries_from[s + 1])
    other: Ints
    low: Ints
    high: Ints


def count_pairs(geometry: Geometry) -> int:
    """How many pairs of pieces share a section."""
    return count_meetings(geometry.pieces.first, geometry.pieces.end)


def count_meetings(first: Ints, end: Ints) -> int:
    count = len(first)
    ended_by = np.cumsum(np.bincount(end))
    return count * (count - 1) // 2 - int(ended_by[first].sum())


def list_conflicts(geometry: Geometry) -> Conflicts:
    pieces = geometry.pieces
    earlier, later = _conflicting_pieces(geometry)
    own, other = np.concatenate([earlier, later]), np.concatenate([later, earlier])
    order = np.argsort(pieces.group[own], kind="stable")
    own, other = own[order], other[order]
    distance = pieces.shift[other] - pieces.shift[own]
    return Conflicts(
        entries_from=np.searchsorted(pieces.group[own], np.arange(len(geometry) + 1)),
        other=pieces.group[other],
        low=distance - pieces.size[own],
        high=distance + pieces.size[other],
    )


def _conflicting_pieces(geometry: Geometry) -> tuple[Ints, Ints]:
    earlier, later = meeting_pairs(geometry.pieces.first, geometry.pieces.end)
    conflict = are_in_conflict(geometry.problem, geometry.buffer[earlier], geometry.buffer[later])
    return earlier[conflict], later[conflict]


def meeting_pairs(first: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Each pair of the ranges `[first, end)` that share a section, once."""
    order = np.argsort(first, kind="stable")
    next_rank = np.arange(1, len(order) + 1)
    met = np.searchsorted(first[order], end[order]) - next_rank
    return np.repeat(order, met), order[np.arange(met.sum()) + np.repeat(next_rank - (np.cumsum(met) - met), met)]


def are_in_conflict(problem: Problem, one: Ints, two: Ints) -> Bools:
    """For pairs of buffers that share a section."""
    conflict: Bools = problem.group[one] != problem.group[two]
    if problem.label.any():
        label, other_label = problem.label[one], problem.label[two]
        conflict &= (label == other_label) | (label == 0) | (other_label == 0)
    if problem.clocks is not None:
        in_order = problem.lower[one] < problem.lower[two]
        conflict &= ~_hands_over(problem.clocks, np.where(in_order, one, two), np.where(in_order, two, one))
    return conflict


def _hands_over(clocks: Clocks, giver: Ints, taker: Ints) -> Bools:
    """Whether each `taker` may reuse the bytes of its `giver`. Looks only at the few streams that touch the giver."""
    buffers, streams = np.nonzero(clocks.done)
    entries_from = np.searchsorted(buffers, np.arange(len(clocks.done) + 1))
    entry, stop = entries_from[giver], entries_from[giver + 1]
    allowed = np.ones(len(giver), dtype=np.bool_)
    while (pairs := np.flatnonzero(allowed & (entry < stop))).size:
        stream = streams[entry[pairs]]
        allowed[pairs] = clocks.done[giver[pairs], stream] <= clocks.seen[taker[pairs], stream]
        entry += 1
    return allowed
