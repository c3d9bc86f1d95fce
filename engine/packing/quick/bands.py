"""A plan for streams that seldom wait for each other, where there are too many conflicts to list.

Nearly every buffer then conflicts with all those of other streams. But buffers that only one stream touches are plain
intervals among themselves, so each stream gets a band of addresses for those, above a band for all other buffers.
"""

import math
from dataclasses import replace

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.packing.geometry import Geometry, geometry_of
from engine.packing.groups import MAX_ADDRESS, group_offsets, restricted
from engine.packing.problem import Clocks, Problem, SearchLimits
from engine.packing.quick import skyline
from engine.packing.quick.first_fit import FirstFit
from engine.packing.scoreboard import Scoreboard, WorkDone, Worker

SHARED = -1


def in_bands(geometry: Geometry) -> Worker:
    clocks = geometry.problem.clocks
    if clocks is None:
        return
    band_of = _bands(geometry, clocks)
    placement, top = np.zeros(len(geometry), dtype=np.int64), 0
    for band in np.unique(band_of).tolist():
        shapes = np.flatnonzero(band_of == band)
        shapes = shapes[np.argsort(geometry.group[shapes])]
        problem = _on_stream(restricted(geometry.problem, geometry.group[shapes]), band)
        packed = Scoreboard(geometry_of(problem), SearchLimits(), reports=False)
        for done in skyline.opening(FirstFit(packed.geometry)):
            packed.enter(done)
            yield WorkDone(done.work)
            if packed.finished:
                break
        top += -top % math.lcm(*np.unique(geometry.shapes.alignment[shapes]).tolist())
        if top + packed.peak > MAX_ADDRESS:
            return
        placement[shapes] = top + group_offsets(problem, packed.solution().offsets)
        top += packed.peak
    yield WorkDone(0, placement)


def _bands(geometry: Geometry, clocks: Clocks) -> Ints:
    """Per shape, the one stream that touches it, or SHARED."""
    touched, starts = clocks.done[geometry.buffer] > 0, geometry.shapes.pieces_from[:-1]
    stream = np.where(touched.sum(axis=1) == 1, touched.argmax(axis=1), SHARED)
    lowest, highest = np.minimum.reduceat(stream, starts), np.maximum.reduceat(stream, starts)
    return np.where((lowest == highest) & (geometry.shapes.pin == UNSET), lowest, SHARED)


def _on_stream(problem: Problem, stream: int) -> Problem:
    if problem.clocks is None or stream == SHARED:
        return problem
    lower, upper = (column[:, stream].astype(np.int64) for column in problem.clocks)
    return replace(problem, lower=lower, upper=np.maximum(upper, lower + 1), clocks=None)
