"""Filling pools from the fastest down: choose the buffers with most traffic, pack them, and pass on the rest."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.base.arrays import UNSET, Bools, Ints
from engine.packing.bounds import lower_bound
from engine.packing.groups import group_offsets, groups_of, restricted
from engine.packing.lives import held_spans, widened
from engine.packing.problem import Problem, SearchLimits, Solution, Strategy
from engine.packing.scoreboard import expired
from engine.passes.pools.knapsack import Contenders, Floats, choose, density

ATTEMPTS = 4  # per pool; each leaves more room for the bytes that packing wastes
LATER_EFFORT = 0.25  # for every attempt but the first
MOST_LATECOMERS = 5000


class Filling(NamedTuple):
    pool_of: Ints  # per group
    solutions: list[Solution]  # per pool, for its buffers in their order
    overflow: int


class _Load(NamedTuple):
    """What one pool takes."""

    groups: Bools
    solution: Solution
    overflow: int


class Filler:
    def __init__(
        self, problem: Problem, bound_to: Ints, strategy: Strategy, limits: SearchLimits, fills_gaps: bool
    ) -> None:
        """`bound_to` is each group's pool, or UNSET. `fills_gaps` is for strategies that may put a buffer anywhere."""
        self.problem = problem
        self.bound_to = bound_to
        self.strategy = strategy
        self.limits = limits
        self.fills_gaps = fills_gaps
        self.groups = groups_of(problem)
        self.lives = _group_lives(problem, self.groups.extent)

    def fill(self, sizes: Sequence[int | None], traffic: Floats) -> Filling:
        """Put most traffic into fast memory. If the last pool then overflows, try putting most bytes there instead."""
        best = self._fill(sizes, traffic)
        bulk = self.lives.size.astype(np.float64)
        for worth in (bulk * (self.lives.upper - self.lives.lower), bulk):
            if best.overflow and len(sizes) > 1 and not expired(self.limits):
                best = min(best, self._fill(sizes, worth), key=lambda filling: filling.overflow)
        return best

    def _fill(self, sizes: Sequence[int | None], worth: Floats) -> Filling:
        pool_of = self.bound_to.copy()
        loads = []
        for number, size in enumerate(sizes):
            offered = (pool_of == UNSET) | (pool_of == number)
            if size is None or number == len(sizes) - 1:
                loads.append(self._packed(offered, size, 1.0))
            else:
                loads.append(self._best_load(offered, pool_of == number, size, worth))
            pool_of[loads[-1].groups] = number
        return Filling(pool_of, [load.solution for load in loads], sum(load.overflow for load in loads))

    def _best_load(self, offered: Bools, forced: Bools, size: int, worth: Floats) -> _Load:
        loads: list[_Load] = []
        limit = size
        for attempt in range(ATTEMPTS):
            chosen = offered.copy()
            if attempt or lower_bound(self._part(offered)) > size:
                chosen[offered] = choose(self.lives.take(offered), worth[offered], forced[offered], limit)
            load = self._packed(chosen, size, LATER_EFFORT if attempt else 1.0)
            loads.append(self._mended(load, offered, forced, size, worth))
            if not load.overflow or expired(self.limits):
                break
            held = int(self.lives.take(chosen).load(int(self.lives.upper.max())).max())
            limit = min(limit, held) * size // (size + load.overflow)
        if all(load.overflow for load in loads):
            loads.append(self._mended(self._packed(forced, size, 1.0), offered, forced, size, worth))
        return min(loads, key=lambda load: (load.overflow, -worth[load.groups].sum()))

    def _part(self, groups: Bools) -> Problem:
        return restricted(self.problem, np.flatnonzero(groups))

    def _packed(self, groups: Bools, size: int | None, effort: float) -> _Load:
        part = self._part(groups)
        limits = replace(self.limits, capacity=size, effort=self.limits.effort * effort, lower_bound=lower_bound(part))
        if limits.deadline is not None:  # more packing follows
            limits = replace(limits, deadline=(time.monotonic() + limits.deadline) / 2)
        solution = self.strategy(part, limits)
        return _Load(groups, solution, 0 if size is None else max(0, part.peak(solution.offsets) - size))

    def _mended(self, load: _Load, offered: Bools, forced: Bools, size: int, worth: Floats) -> _Load:
        """The load without the groups that end past the pool's size, and with further ones that fit into its gaps."""
        base = np.full(len(offered), UNSET)
        base[load.groups] = group_offsets(self._part(load.groups), load.solution.offsets)
        base[~forced & (base + self.groups.extent > size)] = UNSET
        if self.fills_gaps:
            waiting = np.flatnonzero(offered & (base == UNSET) & (self.groups.extent <= size))
            by_density = np.argsort(-density(self.lives, worth)[waiting], kind="stable")
            for group in waiting[by_density[:MOST_LATECOMERS]].tolist():
                base[group] = self._lowest_gap(group, base, size)
        groups = base != UNSET
        if np.array_equal(groups, load.groups) and not load.overflow:
            return load
        offsets = (base[self.problem.group] + self.problem.shift)[groups[self.problem.group]]
        return _Load(groups, Solution(offsets), max(0, self._part(groups).peak(offsets) - size))

    def _lowest_gap(self, group: int, base: Ints, size: int) -> int:
        lower, upper, extent = self.lives
        rivals = np.flatnonzero((base != UNSET) & (lower < upper[group]) & (lower[group] < upper))
        rivals = rivals[np.argsort(base[rivals])]
        starts = np.maximum.accumulate(np.append(0, base[rivals] + extent[rivals]))
        starts += -starts % self.groups.alignment[group]
        fitting = starts[starts + extent[group] <= np.minimum(np.append(base[rivals], size), size)]
        return int(fitting[0]) if len(fitting) else UNSET


def _group_lives(problem: Problem, extent: Ints) -> Contenders:
    """A rectangle around each group, such that two groups whose rectangles do not meet never conflict."""
    spans = held_spans(problem)
    if problem.clocks is not None and len(spans.buffer):
        spans = widened(spans, problem.clocks)
    starts = np.unique(spans.lower)
    lower, upper = np.full(len(extent), len(starts)), np.zeros(len(extent), dtype=np.int64)
    np.minimum.at(lower, problem.group[spans.buffer], np.searchsorted(starts, spans.lower))
    np.maximum.at(upper, problem.group[spans.buffer], np.searchsorted(starts, spans.upper))
    return Contenders(np.minimum(lower, upper), upper, extent)
