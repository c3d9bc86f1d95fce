"""Searching a large problem through its *core*: the shapes in the few places where memory is tight.

The core is solved as a small problem of its own, and first fit adds the other shapes around it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.packing.effort import MILLISECOND
from engine.packing.geometry import Geometry, geometry_of
from engine.packing.groups import group_offsets, restricted
from engine.packing.problem import SearchLimits
from engine.packing.quick import skyline
from engine.packing.quick.first_fit import FirstFit
from engine.packing.scoreboard import Scoreboard, WorkDone, Worker

Method = Callable[[Scoreboard, FirstFit, "np.random.Generator"], Worker]

LARGE = 600  # shapes
CORE_SIZES = (100, 1500)  # beside the shapes of the fullest sections
MAX_TROUBLESOME = 500
PIN_FACTOR = 100  # a pinned shape is in the way far beyond its size
WORK_PER_CORE = 100 * MILLISECOND
WORK_PER_BUFFER = 50


def has_core(geometry: Geometry) -> bool:
    """A problem has none if it is small, or if most of its shapes lie in its fullest sections."""
    return len(geometry) >= LARGE and 2 * _count_in_fullest(geometry) < len(geometry)


def _count_in_fullest(geometry: Geometry) -> int:
    return int((geometry.crowding == geometry.load.max()).sum())


def cores(method: Method, scores: Scoreboard, first_fit: FirstFit, random: np.random.Generator) -> Worker:
    """`method` solves each core. Shapes that then end too high join every later core."""
    geometry = scores.geometry
    ranking, troublesome = _by_tightness(geometry), np.zeros(len(geometry), dtype=np.bool_)
    fullest = _count_in_fullest(geometry)
    while True:
        size = min(fullest + int(np.exp(random.uniform(*np.log(CORE_SIZES)))), 3 * len(geometry) // 4)
        in_core = troublesome.copy()
        in_core[ranking[:size]] = True
        chosen = np.flatnonzero(in_core)
        chosen = chosen[np.argsort(geometry.group[chosen])]
        core = geometry_of(restricted(geometry.problem, geometry.group[chosen]))
        yield WorkDone(WORK_PER_BUFFER * len(geometry.problem) + MILLISECOND)

        limits = SearchLimits(capacity=scores.goal - geometry.base)
        of_core = Scoreboard(core, limits, reports=False)
        for done in _solve(method, of_core, random):
            yield WorkDone(done.work, bound=geometry.base + of_core.bound)
        if geometry.base + of_core.peak < scores.peak:
            least = np.zeros(len(geometry), dtype=np.int64)
            least[chosen] = group_offsets(core.problem, of_core.solution().offsets)
            placement = yield from first_fit.place(np.lexsort((-geometry.shapes.extent, ~in_core)), least)
            yield WorkDone(0, placement)
            too_high = np.flatnonzero(placement + geometry.shapes.extent > max(of_core.peak, of_core.goal))
            troublesome[too_high[: max(MAX_TROUBLESOME - troublesome.sum(), 0)]] = True


def _solve(method: Method, of_core: Scoreboard, random: np.random.Generator) -> Worker:
    first_fit = FirstFit(of_core.geometry)
    work = 0
    for done in chain(skyline.opening(first_fit), method(of_core, first_fit, random)):
        of_core.enter(done)
        yield done
        work += done.work
        if of_core.finished or (work > WORK_PER_CORE and of_core.placement is not None):
            return


def _by_tightness(geometry: Geometry) -> Ints:
    """First the shapes that are large for the room that their fullest section leaves."""
    extent = geometry.shapes.extent
    tightness = extent / (geometry.load.max() - geometry.crowding + 1.0)
    tightness[geometry.shapes.pin != UNSET] *= PIN_FACTOR
    return np.argsort(-tightness, kind="stable")
