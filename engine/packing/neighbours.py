"""Which buffers may share no byte, as users see it: whole buffers, without the members of their own group."""

from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.base.errors import OverLimitError
from engine.packing.lives import held_spans, in_sections, labels_meet, widened
from engine.packing.problem import Problem
from engine.packing.quick.conflicts import are_in_conflict, count_meetings, meeting_pairs

MAX_LISTED_PAIRS = 20_000_000


class Neighbours(NamedTuple):
    """Buffer b conflicts with `other[entries_from[b]:entries_from[b + 1]]`, which is in rising order."""

    entries_from: Ints
    other: Ints

    def of(self, buffer: int) -> list[int]:
        return list(self.other[self.entries_from[buffer] : self.entries_from[buffer + 1]].tolist())


def neighbours_of(problem: Problem) -> Neighbours:
    spans, count = held_spans(problem), len(problem)
    if problem.clocks is not None and len(spans.buffer):
        spans = widened(spans, problem.clocks)
    spans = in_sections(spans)
    if (pairs := count_meetings(spans.lower, spans.upper)) > MAX_LISTED_PAIRS:
        raise OverLimitError(
            f"{pairs:,} pairs of buffers may be alive together, and conflicts are listed up to {MAX_LISTED_PAIRS:,}"
        )
    one, two = (spans.buffer[each] for each in meeting_pairs(spans.lower, spans.upper))
    conflict = are_in_conflict(problem, one, two)
    one, two = one[conflict], two[conflict]
    keys = np.concatenate([one * count + two, two * count + one])
    keys.sort()
    if problem.gaps:  # two buffers can then meet more than once
        keys = keys[np.diff(keys, prepend=-1) > 0]
    return Neighbours(np.searchsorted(keys, np.arange(count + 1) * count), keys % max(count, 1))


def count_conflicts(problem: Problem) -> Ints:
    """Per buffer. Where the lives say it all, no pair is listed."""
    spans = in_sections(held_spans(problem))
    if problem.gaps or problem.clocks is not None or labels_meet(spans, problem.label):
        return np.diff(neighbours_of(problem).entries_from)
    own_time = problem.group[spans.buffer] * (len(spans.buffer) + 1)  # in which a span meets only its own group
    counts = np.zeros(len(problem), dtype=np.int64)
    counts[spans.buffer] = _met(spans.lower, spans.upper) - _met(spans.lower + own_time, spans.upper + own_time)
    return counts


def _met(lower: Ints, upper: Ints) -> Ints:
    return np.searchsorted(np.sort(lower), upper) - np.searchsorted(np.sort(upper), lower, side="right")
