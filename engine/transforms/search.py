"""Choosing the regions to cut.

Under a cap on the tensors and scratch alive at once, this is a shortest path from the first operation to the last:
each step is an operation that fits whole, or a region cut so that it fits. The length of a path is the persistent
bytes that it adds, plus a price on its extra work. The search lowers the cap until the total stops falling.

Cutting a region is the slow part, so each starts with an optimistic guess, and is cut only once it lies on the
shortest path.
"""

import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from engine.transforms.actions import Tally, loads_within, whole_action
from engine.transforms.cuts import Cut
from engine.transforms.edges import EdgeFinder, PathEdge
from engine.transforms.rewriter import Rewriter

EFFORT = 1_200_000  # actions simulated
COARSE, FINE = 0.9, 0.993  # from one cap to the next
PATIENCE = 3  # coarse caps without a gain
PRICES = (0.0, 0.03, 0.3, 100.0)  # of all the extra work that is allowed, as a share of the cap
COPY_PRICE = 1e-4  # only enough to decide between equals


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
    def __init__(self, rewriter: Rewriter, stop: threading.Event) -> None:
        self.rewriter, self.flow, self.stop = rewriter, rewriter.flow, stop
        options = rewriter.options
        self.most_work = rewriter.most_work
        self.deadline = None if options.time_limit is None else time.monotonic() + options.time_limit
        self.effort = EFFORT * options.effort if self.deadline is None else math.inf
        self.is_cut_short = False
        self.is_bound_by_work = False  # a smaller model was passed over for its extra work
        whole = [whole_action(self.flow, index) for index in range(len(self.flow.operations))]
        self.loads = loads_within(self.flow, whole)
        self.best = Proposal((), Tally(max(self.loads, default=0)))
        self._edges = EdgeFinder(rewriter, self.loads, self._spend)

    @property
    def must_end(self) -> bool:
        return self.stop.is_set() or (self.deadline is not None and time.monotonic() > self.deadline)

    def descend(self) -> Iterator[Proposal]:
        """Proposals within the limit on extra work, from large to small, and then more near the smallest."""
        cap, misses = self.best.added.peak - 1, 0
        while cap > 0 and misses < PATIENCE and not self.is_cut_short:
            best = self.best
            found = list(self._under(cap))
            yield from found
            if not found:
                break
            misses = 0 if self.best is not best else misses + 1
            cap = int(min(cap, found[0].added.peak) * COARSE)
        peak = self.best.added.peak
        yield from self.between(int(peak * COARSE), int(peak / COARSE), PRICES[:1])

    def between(self, lowest: int, highest: int, prices: Sequence[float] = PRICES) -> Iterator[Proposal]:
        """Proposals under closely spaced caps."""
        cap = min(highest, max(self.loads, default=0) - 1)
        while cap > max(lowest, 0) and (found := list(self._under(cap, prices))):
            yield from found
            cap = min(int(cap * FINE), max(each.added.peak for each in found) - 1)

    def avoiding(self, cuts: Collection[Cut], cap: int) -> Proposal | None:
        """The smallest proposal that cuts none of these regions in the same mode."""
        return next(self._under(cap, PRICES[:1], {(cut.region, cut.mode) for cut in cuts}), None)

    def _under(
        self, cap: int, prices: Sequence[float] = PRICES, avoided: Collection[object] = ()
    ) -> Iterator[Proposal]:
        """The shortest path at each price, and at higher ones until one keeps to the limit on extra work."""
        has_found = False
        try:
            edges = (each for each in self._edges.useful(cap) if (each.cutter.region, each.cutter.mode) not in avoided)
            by_edge = {edge: known for edge in edges if (known := edge.best_known(cap))}
            for price in PRICES:
                if has_found and price not in prices:
                    return
                found = self._shortest(cap, price * cap / max(self.most_work, 1), by_edge)
                if found is None:
                    return
                if found.added.work > self.most_work:
                    self.is_bound_by_work |= found.estimate < self.best.estimate
                    continue
                has_found = True
                self.best = min(self.best, found, key=lambda each: each.estimate)
                yield found
                if not found.added.work:
                    return
        except _OutOfEffortError:
            self.is_cut_short = True

    def _shortest(self, cap: int, price: float, by_edge: dict[PathEdge, Cut | Tally]) -> Proposal | None:
        while (path := self._path(cap, price, by_edge)) is not None:
            cuts = [known for edge in path if isinstance(known := by_edge[edge], Cut)]
            if len(cuts) == len(path):
                inside = {index for cut in cuts for index in range(cut.region.start, cut.region.stop)}
                whole = max((load for index, load in enumerate(self.loads) if index not in inside), default=0)
                return Proposal(tuple(cuts), reduce(Tally.then, (cut.added for cut in cuts), Tally(whole)))
            for edge in (edge for edge in path if not isinstance(by_edge[edge], Cut)):
                cut = edge.cutter.cut(cap)
                if cut and cut.added.work > self.most_work:
                    cut, self.is_bound_by_work = None, True
                edge.results[cap] = cut
                if cut:
                    by_edge[edge] = cut
                else:
                    del by_edge[edge]
        return None

    def _path(self, cap: int, price: float, by_edge: dict[PathEdge, Cut | Tally]) -> list[PathEdge] | None:
        """`by_edge` is in the order of the regions' starts."""
        self._spend((len(by_edge) + len(self.loads)) // 16)
        distance = [0.0] + [math.inf] * len(self.loads)
        via: list[PathEdge | None] = [None] * len(distance)
        reached = 0

        def walk_to(position: int) -> None:
            for index in range(reached, position):
                if self.loads[index] <= cap and distance[index] <= distance[index + 1]:
                    distance[index + 1], via[index + 1] = distance[index], None

        for edge, known in by_edge.items():
            region = edge.cutter.region
            if region.start > reached:
                walk_to(region.start)
                reached = region.start
            added = known.added if isinstance(known, Cut) else known
            length = distance[reached] + added.persistent + price * added.work + COPY_PRICE * added.copied
            if length < distance[region.stop]:
                distance[region.stop], via[region.stop] = length, edge
        walk_to(len(self.loads))
        if distance[-1] == math.inf:
            return None
        path, position = [], len(self.loads)
        while position:
            step = via[position]
            path += [step] if step else []
            position = step.cutter.region.start if step else position - 1
        return path[::-1]

    def _spend(self, effort: int) -> None:
        self.effort -= effort
        if self.effort < 0 or self.must_end:
            raise _OutOfEffortError
