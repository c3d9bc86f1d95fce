"""The shortest path through a model under one cap.

Cutting a region is the slow part, so each edge starts with an optimistic guess, and is looked at more closely only
while it lies on the shortest path: first each of its ways gets a forecast, and then the most promising is cut.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from operator import add

from engine.transforms.actions import Tally
from engine.transforms.cuts import Cut
from engine.transforms.edges import EdgeFinder, PathEdge, Way

COPY_PRICE = 1e-4  # only enough to decide between equals


class PathFinder:
    """`avoided` holds pairs of a region and a mode. With `any_work`, no way is passed over for its extra work."""

    def __init__(
        self, finder: EdgeFinder, cap: int, avoided: Collection[object] = (), *, any_work: bool = False
    ) -> None:
        self._finder, self._cap, self._avoided = finder, cap, avoided
        self._most_work = math.inf if any_work else finder.rewriter.most_work
        self._sets_floors = not (any_work or avoided)
        self._floors = {edge: least for edge in finder.useful(cap) if (least := edge.least(cap, any_work=any_work))}
        self._known: dict[PathEdge, dict[Way, Cut | Tally]] = {}
        self._ending: defaultdict[int, list[PathEdge]] = defaultdict(list)
        for edge in self._floors:
            self._ending[edge.region.stop].append(edge)
        self._starts = {stop: [edge.region.start for edge in edges] for stop, edges in self._ending.items()}
        self.is_too_long = False

    def shortest(self, price: float, most: float) -> list[Cut] | None:
        """Its cuts, in running order. `price` is that of a multiplication, in bytes.

        None if there is no path, or as soon as it `is_too_long`: longer than `most`.
        """
        lengths = {stop: [self._length(edge, price) for edge in edges] for stop, edges in self._ending.items()}
        while True:
            total, path = self._path(lengths)
            if total == math.inf or total > most:
                self.is_too_long = total < math.inf
                return None
            cuts = []
            for stop, position in path:
                edge = self._ending[stop][position]
                if cut := self._look_closer(edge, price):
                    cuts.append(cut)
                lengths[stop][position] = self._length(edge, price)
            if len(cuts) == len(path):
                return cuts

    def _look_closer(self, edge: PathEdge, price: float) -> Cut | None:
        """The edge's best cut, if that was known already."""
        cap, known = self._cap, self._known.get(edge)
        if known is None:
            self._finder.spend(len(edge.ways))
            known = self._known[edge] = {way: found for way in edge.ways if (found := way.best_known(cap))}
        else:
            way = min(known, key=lambda way: _priced(known[way], price))
            if isinstance(found := known[way], Cut):
                return found
            if closer := way.look_closer(cap):
                known[way] = closer
            else:
                del known[way]
        for way, found in list(known.items()):
            if _added(found).work > self._most_work or (edge.region, way.cutter.mode) in self._avoided:
                del known[way]
        if self._sets_floors:
            edge.floors[cap] = Tally(*map(min, zip(*map(_added, known.values()), strict=True))) if known else None
        return None

    def _length(self, edge: PathEdge, price: float) -> float:
        if edge not in self._known:
            return _priced(self._floors[edge], price)
        return min([_priced(found, price) for found in self._known[edge].values()], default=math.inf)

    def _path(self, lengths: dict[int, list[float]]) -> tuple[float, list[tuple[int, int]]]:
        """Each of its edges is given by where it stops, and its position among those that stop there."""
        loads, cap, starts = self._finder.loads, self._cap, self._starts
        self._finder.spend((len(self._floors) + len(loads)) // 32)
        distance, via = [0.0], {}
        for stop, load in enumerate(loads, 1):
            least = distance[-1] if load <= cap else math.inf
            if stop in starts:
                totals = list(map(add, map(distance.__getitem__, starts[stop]), lengths[stop]))
                if (lowest := min(totals)) < least:
                    least, via[stop] = lowest, totals.index(lowest)
            distance.append(least)
        path, position = [], len(loads)
        while position:
            if position in via:
                path.append((position, via[position]))
                position = starts[position][via[position]]
            else:
                position -= 1
        return distance[-1], path[::-1]


def _added(known: Cut | Tally) -> Tally:
    return known.added if isinstance(known, Cut) else known


def _priced(known: Cut | Tally, price: float) -> float:
    _, persistent, work, copied = known.added if isinstance(known, Cut) else known
    return persistent + price * work + COPY_PRICE * copied
