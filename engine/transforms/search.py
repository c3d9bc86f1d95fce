"""Choosing the regions to cut.

Under a cap on the tensors and scratch alive at once, this is a shortest path from the first operation to the last:
each step is an operation that fits whole, or a region cut so that it fits. The length of a path is the persistent
bytes that it adds, plus a price on its extra work. The search lowers the cap until the total stops falling.
"""

import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from engine.base.collector import collector_paused
from engine.packing.problem import SearchLimits
from engine.transforms.actions import Tally, loads_within, whole_action
from engine.transforms.cuts import Cut
from engine.transforms.edges import EdgeFinder
from engine.transforms.paths import PathFinder
from engine.transforms.rewriter import Rewriter

EFFORT = 1_200_000  # actions simulated
COARSE, FINE = 0.9, 0.993  # from one cap to the next
PATIENCE = 3  # coarse caps without a gain
NEAR = 1.03  # a cap is left as soon as all that lies between it and the next is this much larger than the best
DESCENT_SHARE = 0.7  # of a time limit; the rest is for packing what was found
PRICES = (0.0, 0.03, 0.3, 100.0)  # of all the extra work that is allowed, as a share of the cap


class Proposal(NamedTuple):
    """A way to cut the model, with the search's estimate of its cost."""

    cuts: tuple[Cut, ...]
    added: Tally

    @property
    def estimate(self) -> int:
        """The RAM, apart from what the uncut model holds all the time."""
        return self.added.peak + self.added.persistent


class _OutOfEffortError(Exception):
    pass


class CutSearch:
    def __init__(self, rewriter: Rewriter, stop: threading.Event, deadline: float | None = None) -> None:
        """`deadline` is on `time.monotonic`. Without one the search ends by counting its effort."""
        self.rewriter, self.flow, self.stop, self.deadline = rewriter, rewriter.flow, stop, deadline
        options = rewriter.options
        self.most_work = rewriter.most_work
        self.effort = EFFORT * options.effort if self.deadline is None else math.inf
        self.packing_limits = SearchLimits(seed=options.seed, stop=stop)
        self.spent = 0
        self.is_cut_short = self._is_past_gain = self._is_near_a_gain = False
        whole = [whole_action(self.flow, index) for index in range(len(self.flow.operations))]
        self.loads = loads_within(self.flow, whole)
        self.best = Proposal((), Tally(max(self.loads, default=0)))
        self._edges = EdgeFinder(rewriter, self.loads, self._spend)

    @property
    def must_end(self) -> bool:
        return self.stop.is_set() or (self.deadline is not None and time.monotonic() > self.deadline)

    def descend(self) -> Iterator[Proposal]:
        """Proposals within the limit on extra work, from large to small, and then more near the smallest."""
        deadline, now = self.deadline, time.monotonic()
        self.deadline = deadline and now + DESCENT_SHARE * (deadline - now)
        try:
            yield from self._coarse()
            peak = self.best.added.peak
            if self.best.cuts or self._is_near_a_gain:
                yield from self.between(int(peak * COARSE), int(peak / COARSE), PRICES[:1])
        finally:
            self.deadline = deadline

    def _coarse(self) -> Iterator[Proposal]:
        cap, misses = self.best.added.peak - 1, 0
        has_capacity = self.rewriter.options.capacity is not None  # then a lower peak is worth any persistent bytes
        while cap > 0 and misses < PATIENCE and not self.is_cut_short:
            best, self._is_past_gain = self.best, False
            most = math.inf if has_capacity else NEAR * best.estimate - COARSE * cap
            found = list(self._under(cap, most=most))
            yield from found
            if not found and not self._is_past_gain:
                return
            self._is_near_a_gain |= bool(found)
            misses = 0 if self.best is not best else misses + 1
            cap = int(min([cap, *(each.added.peak for each in found[:1])]) * COARSE)

    def between(self, lowest: int, highest: int, prices: Sequence[float] = PRICES) -> Iterator[Proposal]:
        """Proposals under closely spaced caps."""
        cap = min(highest, max(self.loads, default=0) - 1)
        while cap > max(lowest, 0) and (found := list(self._under(cap, prices))):
            yield from found
            gaining = self.best.estimate - found[0].added.persistent - 1  # no higher peak can beat the best
            cap = min(max(int(cap * FINE), gaining), max(each.added.peak for each in found) - 1)

    def avoiding(self, cuts: Collection[Cut], cap: int) -> Proposal | None:
        """The smallest proposal that cuts none of these regions in the same mode."""
        return next(self._under(cap, PRICES[:1], {(cut.region, cut.mode) for cut in cuts}), None)

    def with_any_work(self) -> Proposal | None:
        """The smallest proposal a little below the best one's peak, whatever its work; None if no cut gets there."""
        found, cap = [], self.best.added.peak - 1
        with suppress(_OutOfEffortError), collector_paused():
            for _ in range(PATIENCE):
                if self._edges.least_added(cap) > self.best.estimate:  # not worth a search
                    return Proposal((), Tally(cap, self._edges.least_added(cap)))
                if not (cuts := PathFinder(self._edges, cap, any_work=True).shortest(0, math.inf)):
                    break
                found.append(self._proposal(cuts))
                cap = int(found[-1].added.peak * COARSE)
        return min(found, key=lambda each: each.estimate, default=None)

    def _under(
        self, cap: int, prices: Sequence[float] = PRICES, avoided: Collection[object] = (), most: float = math.inf
    ) -> Iterator[Proposal]:
        """The shortest path at each price, and at higher ones until one keeps to the limit on extra work."""
        has_found = False
        try:
            if self._edges.least_added(cap) > most:
                self._is_past_gain = True
                return
            paths = PathFinder(self._edges, cap, avoided)
            for price in PRICES:
                if has_found and price not in prices:
                    return
                with collector_paused():
                    cuts = paths.shortest(price * cap / max(self.most_work, 1), math.inf if price else most)
                if cuts is None:
                    self._is_past_gain = paths.is_too_long
                    return
                found = self._proposal(cuts)
                if found.added.work > self.most_work:
                    continue
                has_found = True
                self.best = min(self.best, found, key=lambda each: each.estimate)
                yield found
                if not found.added.work:
                    return
        except _OutOfEffortError:
            pass

    def _proposal(self, cuts: Sequence[Cut]) -> Proposal:
        inside = {index for cut in cuts for index in range(cut.region.start, cut.region.stop)}
        whole = max((load for index, load in enumerate(self.loads) if index not in inside), default=0)
        return Proposal(tuple(cuts), reduce(Tally.then, (cut.added for cut in cuts), Tally(whole)))

    def _spend(self, effort: int) -> None:
        self.spent += effort
        if self.spent > self.effort or self.must_end:
            self.is_cut_short = True
            raise _OutOfEffortError
