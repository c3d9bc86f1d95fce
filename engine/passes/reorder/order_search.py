"""The order of least peak for one ledger.

Nodes that every order passes at the same position cut the list into parts. Each part starts from the best of a few
quick orders. Then the highest step is lowered again and again: by a beam search of windows around it, and where that
fails by annealing. This ends when the peak meets a proved bound, or when nothing helps.
"""

import math
from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.packing.kernels.common import HIGHEST
from engine.passes.reorder.beam import Beam
from engine.passes.reorder.first_orders import Order, first_orders
from engine.passes.reorder.ledger import Ledger
from engine.passes.reorder.limits import OrderLimits
from engine.passes.reorder.schedule import Schedule
from engine.passes.reorder.sifting import Sifter


class Attempt(NamedTuple):
    reach: int  # of the window, to either side of the highest step
    width: int  # the sets kept per step


QUICK = (Attempt(7, 32), Attempt(15, 128), Attempt(64, 8), Attempt(192, 8))
THOROUGH = (Attempt(64, 128), Attempt(15, 2048), Attempt(192, 64))
EXHAUSTIVE = Attempt(15, 100_000)  # on a small part, this proves that its order is the best
SMALL_PART = 64  # nodes
ANNEALED_NODES = 600  # at a time
NOISES = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01, 0.0)  # in units of the cost of one step at the peak
SECOND_CHANCE = 0.01  # a peak this much above the bound is worth annealing twice

# In units of work.
ANNEALING_WORK = 4000  # per node
EXHAUSTIVE_WORK = 1_500_000  # in a large part, where it can prove nothing
SETUP_WORK = 3000  # of one attempt
WORK_AT_ONCE = 1_000_000  # between two looks at the clock


class Found(NamedTuple):
    order: Order  # the original one, unless another has a lower peak
    bound: int  # no order has a lower peak


def best_order(ledger: Ledger, limits: OrderLimits) -> Found:
    idle = _idle(ledger)
    busy = [node for node in range(len(ledger)) if node not in idle]
    original = list(range(len(ledger)))
    if not busy:
        return Found(original, ledger.base)
    search = _Search(ledger.without(idle) if idle else ledger, limits)
    search.run()
    order = sorted(idle) + [busy[node] for node in search.order.tolist()]
    return Found(
        order if ledger.loads(order).during.max() < ledger.loads(original).during.max() else original, search.bound
    )


def _idle(ledger: Ledger) -> set[int]:
    """Nodes that can run first at no cost, such as those that make constants. Left in, they would prevent cuts."""
    idle: set[int] = set()
    for node, needs in enumerate(ledger.needs):
        if not ledger.used_by[node] and idle.issuperset(needs):
            idle.add(node)
    return idle


def _cuts(ledger: Ledger) -> list[int]:
    """The edges of the parts: both ends, and each side of a node that follows or precedes every other."""
    count = len(ledger)
    next_need = np.maximum.accumulate([0] + [min(later, default=count) for later in ledger.feeds[:-1]])
    last_need = np.minimum.accumulate([count] + [max(needs, default=-1) for needs in ledger.needs[:0:-1]])[::-1]
    nodes = np.arange(count)
    narrows = nodes[(next_need <= nodes) & (last_need >= nodes)].tolist()
    return sorted({0, count, *narrows, *(node + 1 for node in narrows)})


def _crowding(loads: Ints, peak: int) -> float:
    """About how many steps come near the peak. With fewer of them, an order is easier to pack."""
    return float(((loads / peak) ** 16).sum())


class _Search:
    def __init__(self, ledger: Ledger, limits: OrderLimits) -> None:
        self.ledger = ledger
        self.limits = limits
        self.cuts = _cuts(ledger)
        self.cut_set = set(self.cuts)
        self.schedule = schedule = Schedule(ledger, range(len(ledger)))
        # These share their memory with the schedule.
        self.order, self.position = np.asarray(schedule.order), np.asarray(schedule.position)
        self.before, self.during = np.asarray(schedule.before), np.asarray(schedule.during)
        self.annealings = 0
        self.enough = 0  # no order has a lower peak in the ledger
        self.bound = 0  # the same for the real graph: the ledger only estimates control nodes

    @property
    def peak(self) -> int:
        return int(self.during.max())

    def run(self) -> None:
        own = [sum(self.ledger.items[item].size for item in items) for items in self.ledger.used_by]
        for at in {int(self.during.argmax()), own.index(max(own))}:
            self._raise_bound_at(at)
        if self.peak > self.enough:
            self._start_well()
        while self.peak > self.enough and not self.limits.is_spent() and self._improve(int(self.during.argmax())):
            pass

    def _start_well(self) -> None:
        """Take over each part in which a quick order does better."""
        for order in first_orders(self.ledger):
            if self.limits.must_stop():
                break
            before, during = self.ledger.loads(order)
            peaks, known = (np.maximum.reduceat(loads, self.cuts[:-1]) for loads in (during, self.during))
            for (start, stop), is_better in zip(pairwise(self.cuts), peaks < known, strict=True):
                if is_better:
                    part = slice(start, stop)
                    self.order[part], self.before[part], self.during[part] = order[part], before[part], during[part]
        self.position[:] = np.argsort(self.order)

    def _improve(self, at: int) -> bool:
        """Whether the load at this position, the highest, could be lowered. The cheapest means come first."""
        index = bisect_right(self.cuts, at)
        part = slice(self.cuts[index - 1], self.cuts[index])
        if any(self._try(attempt, at, part) for attempt in QUICK):
            return True
        self._raise_bound_at(at)
        is_small = part.stop - part.start <= SMALL_PART
        return (
            (not is_small and self._anneal(at, part))
            or any(self._try(attempt, at, part) for attempt in THOROUGH)
            or self._try(EXHAUSTIVE, at, part, math.inf if is_small else EXHAUSTIVE_WORK)
            or (int(self.during[at]) > (1 + SECOND_CHANCE) * self.enough and self._anneal(at, part))
            or (not is_small and self._anneal(at, part, ceiling=int(self.during[at])))
        )

    def _is_over(self, at: int) -> bool:
        return int(self.during[at]) <= self.enough or self.limits.is_spent()

    def _try(self, attempt: Attempt, at: int, bounds: slice, most_work: float = math.inf) -> bool:
        """Whether a beam search of a window within these bounds lowers the load at this position."""
        if self._is_over(at):
            return False
        window = self._window(at, attempt.reach, bounds)
        beam = Beam(self.schedule, window.start, window.stop, attempt.width, int(self.during[at]), self.enough)
        work_left = self.limits.work - most_work
        self.limits.work -= SETUP_WORK
        while not beam.advance(WORK_AT_ONCE):
            self.limits.work -= beam.work
            if self.limits.is_spent() or self.limits.work < work_left:
                return False
        self.limits.work -= beam.work
        is_lowered = beam.apply()
        if beam.is_exact and self.cut_set.issuperset((window.start, window.stop)):
            self._raise_bound(int(self.during[window].max()), self.order[window].tolist())
        return is_lowered

    def _window(self, at: int, reach: int, bounds: slice) -> slice:
        """A window ends where little is held, since the bytes held at its edges cannot change."""
        start, stop = at - 2 * reach, at + 2 * reach
        start = bounds.start if start <= bounds.start else start + int(self.before[start : at - reach].argmin())
        stop = bounds.stop if stop >= bounds.stop else at + reach + int(self.before[at + reach : stop].argmin())
        return slice(start, stop)

    def _anneal(self, at: int, part: slice, ceiling: int = HIGHEST) -> bool:
        """Anneal the nodes around this position and finish with quick attempts. Says whether the peak fell.

        With the peak as its ceiling, it mainly lowers the steps just below the peak, which helps packing.
        """
        if self._is_over(at):
            return False
        start = max(part.start, min(at - ANNEALED_NODES // 2, part.stop - ANNEALED_NODES))
        window = slice(start, min(part.stop, start + ANNEALED_NODES))
        peak, kept = int(self.during[at]), self.order[window].copy()
        crowding = _crowding(self.during[window], peak)
        self.annealings += 1
        sifter = Sifter(self.schedule, window.start, window.stop, peak, self.annealings)
        for noise in NOISES:
            self.limits.work -= sifter.sift(noise, ANNEALING_WORK * len(kept) // len(NOISES), ceiling)
        self.schedule.recount(window.start, window.stop)
        while any(self._try(attempt, start + int(self.during[window].argmax()), window) for attempt in QUICK):
            pass
        if self.during[window].max() < peak:
            return True
        if self.during[window].max() > peak or _crowding(self.during[window], peak) >= crowding:
            self.order[window] = kept
            self.schedule.recount(window.start, window.stop)
        return False

    def _raise_bound_at(self, at: int) -> None:
        self.limits.work -= len(self.ledger)
        node = int(self.order[at])
        self._raise_bound(self.schedule.least_load(node), [node])

    def _raise_bound(self, load: int, nodes: list[int]) -> None:
        if load > self.enough:
            self.enough = load
            if self.ledger.estimated.isdisjoint(nodes):
                self.bound = load
