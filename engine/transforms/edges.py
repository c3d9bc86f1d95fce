"""The edges of the search's shortest path: each is one region along one axis, which several modes can cut."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product

from engine.base.collector import collector_paused
from engine.transforms.actions import UNCUT, Tally
from engine.transforms.cuts import Cut, StripeCutter, length_and_grain
from engine.transforms.dataflow import NO_TENSOR
from engine.transforms.forecast import Forecast, StripeLoad
from engine.transforms.regions import Region, region_of
from engine.transforms.rewriter import Rewriter
from engine.transforms.stripes import StripeMode

_LONG = 5  # operations, beside whose records those of one more join and its slices hardly count


class Way:
    """A region in one mode, with all that is known of it under the caps tried so far."""

    def __init__(self, cutter: StripeCutter, unseen: Forecast) -> None:
        self.cutter, self._unseen, self._repeated = cutter, unseen, unseen.per_stripe
        self._results: dict[int, tuple[Cut, Forecast] | None] = {}
        self._is_halved = False

    def best_known(self, cap: int) -> Cut | Tally | None:
        """The cut under this cap if that is known, otherwise the least that it may add; None if it cannot fit."""
        nearest = min([tried for tried in self._results if tried >= cap], default=None)
        if nearest is None:
            return self._unseen.under(cap)
        if (result := self._results[nearest]) is None:
            return None
        cut, forecast = result
        return cut if cut.added.peak <= cap else forecast.under(cap)

    def look_closer(self, cap: int) -> Cut | Tally | None:
        """The first look is only at two halves, which show what a stripe costs."""
        if not self._is_halved:
            self._is_halved = True
            if halves := self.cutter.halved():
                self._unseen = self._forecast(halves)
                return self.best_known(cap)
        cut = self.cutter.cut(cap)
        self._results[cap] = cut and (cut, self._forecast(cut))
        return cut

    def _forecast(self, cut: Cut) -> Forecast:
        """One more stripe repeats the members' own records, and the copies that a bound between two stripes takes."""
        stripes, region, repeated = self.cutter.loads_of(cut), cut.region, self._repeated
        shared = sum(region.flow.operations[index].cost.persistent for index in region.members) - repeated
        grains = sum(each.grains for each in stripes)
        copies = [max(0, each.persistent - repeated - shared * each.grains // grains) for each in stripes]
        return Forecast(stripes, cut.added, repeated + (sum(copies) - min(copies)) // (len(stripes) - 1))


class PathEdge:
    """Writing stripes into the output needs all of that output from the start.

    Joining them at the end needs less until then, so it is preferred wherever the join fits under the cap.
    """

    def __init__(self, finder: "EdgeFinder", region: Region, *, fills: bool) -> None:
        self.finder, self.region, self.fills = finder, region, fills
        self.floors: dict[int, Tally | None] = {}  # by cap, the least that a way within the limit on work adds

    def least(self, cap: int, *, any_work: bool = False) -> Tally | None:
        """Without a look at each way."""
        nearest = None if any_work else min([tried for tried in self.floors if tried >= cap], default=None)
        return self._least_unseen.under(cap) if nearest is None else self.floors[nearest]

    @cached_property
    def ways(self) -> list[Way]:
        rewriter, region = self.finder.rewriter, self.region
        methods = rewriter.methods
        by_member = [rewriter.equal_styles(index, passage.axis) for index, passage in region.members.items()]
        styles = list(zip(*by_member, strict=True))
        ways = []
        for trims, carries, style in product(
            (False, True) if methods.trimming and region.freeable else (False,),
            (False, True) if methods.carrying and rewriter.can_join and region.has_halo else (False,),
            sorted(set(map(styles.index, styles))) if methods.own_padding else (0,),
        ):
            cutter = StripeCutter(rewriter, region, StripeMode(trims, carries, style, self.fills), self.finder.spend)
            ways.append(Way(cutter, self._unseen(trims=trims)))
        return ways

    @cached_property
    def _least_unseen(self) -> Forecast:
        self.finder.spend(len(self.region.members))
        return self._unseen(trims=True)

    def _unseen(self, *, trims: bool) -> Forecast:
        """From the whole region, taken as one stripe."""
        flow, region = self.finder.flow, self.region
        widest, per_stripe = self._members
        length, grain = length_and_grain(self.finder.rewriter, region)
        resting = 0 if region.before else flow.crossing[region.start]
        if trims and region.freeable:
            freed, made = (sum(map(flow.size, tensors)) for tensors in (region.freeable, region.outputs))
            widest, resting = widest - freed, resting - max(0, freed - made)
        return Forecast([StripeLoad(math.ceil(length / grain), max(0, resting), widest)], Tally(), per_stripe)

    @cached_property
    def _members(self) -> tuple[int, int]:
        """The most bytes that one of them reads and writes along the axis, and what one more stripe of all adds."""
        figures = [self.finder.member(index, passage.axis) for index, passage in self.region.members.items()]
        return max(widest for widest, _ in figures), sum(per_stripe for _, per_stripe in figures)


_Edges = tuple[int, PathEdge, PathEdge | None]  # of a region: what its join needs, the edge that joins, one that fills


class EdgeFinder:
    """`loads` are the bytes in use at each operation of the uncut model. `spend` hears of the effort."""

    def __init__(self, rewriter: Rewriter, loads: Sequence[int], spend: Callable[[int], None]) -> None:
        self.rewriter, self.flow, self.loads, self.spend = rewriter, rewriter.flow, loads, spend
        self._edges = cache(self._edges_between)
        self._levels = sorted({*loads, *self.flow.crossing})  # the caps between two of these have the same edges
        self._useful: dict[int, list[_Edges]] = {}
        self._least_repeated = cache(self._find_least_repeated)
        self.member = cache(self._member)
        self._member_outline = cache(self._find_member_outline)

    def least_added(self, cap: int) -> int:
        """Without a look at any region: each operation above the cap must run at least twice."""
        return sum(self._least_repeated(index) for index, load in enumerate(self.loads) if load > cap)

    def useful(self, cap: int) -> list[PathEdge]:
        """Those that begin and end at an operation above the cap, or go beyond it to where less is alive."""
        key = bisect_right(self._levels, cap)
        if key not in self._useful:
            with collector_paused():
                self._useful[key] = list(self._find_useful(cap))
        can_join = self.rewriter.can_join
        edges = (joined if joining <= cap and can_join else filled for joining, joined, filled in self._useful[key])
        return list(filter(None, edges))

    def _find_useful(self, cap: int) -> Iterator[_Edges]:
        heavy = [index for index, load in enumerate(self.loads) if load > cap]
        longest, operations = self.rewriter.longest_region, self.flow.operations
        starts = {start: index for index in reversed(heavy) for start in self._narrowings(index, -1, cap)}
        stops = {stop for index in heavy for stop in self._narrowings(index + 1, 1, cap)}
        for start in sorted(starts):
            for stop in range(start + 1, min(start + longest, len(operations)) + 1):
                if operations[stop - 1].is_barrier:
                    break
                if stop > starts[start] and stop in stops and not self._falls_apart(start, stop):
                    yield from self._edges(start, stop)

    def _falls_apart(self, start: int, stop: int) -> bool:
        """Two long regions that meet at a place as narrow as their ends need no more stripes than one over both."""
        crossing = self.flow.crossing
        inner = crossing[start + _LONG : max(0, stop - _LONG + 1)] if self.rewriter.methods.uneven else ()
        return min(inner, default=math.inf) <= min(crossing[start], crossing[stop])

    def _narrowings(self, position: int, direction: int, cap: int) -> Iterator[int]:
        """Going away from a position, up to the next operation above the cap: each place narrower than those before."""
        least = cap + 1
        for _ in range(self.rewriter.longest_region):
            if self.flow.crossing[position] < least:
                least = self.flow.crossing[position]
                yield position
            passed = min(position, position + direction)
            if not 0 <= passed < len(self.loads) or self.loads[passed] > cap:
                return
            position += direction

    def _edges_between(self, start: int, stop: int) -> list[_Edges]:
        self.spend(stop - start)
        rewriter, outputs = self.rewriter, self.flow.operations[stop - 1].outputs
        methods = rewriter.methods
        shape = self.flow.tensors[outputs[0]].shape if outputs and outputs[0] != NO_TENSOR else ()
        axes = [axis for axis, length in enumerate(shape) if length > 1][: None if methods.other_axes else 1]
        regions = (region_of(self.flow, self.rewriter.passage, start, *rewriter.ending(stop, axis)) for axis in axes)
        found = list(filter(None, regions))
        distinct = {self._outline(region): region for region in reversed(found)}.values() if found[1:] else found
        may_fill = methods.filling and rewriter.can_fill
        return [
            (
                self._joining(region),
                PathEdge(self, region, fills=False),
                PathEdge(self, region, fills=True) if may_fill else None,
            )
            for region in sorted(distinct, key=lambda region: region.axis)
        ]

    def _outline(self, region: Region) -> tuple[object, ...]:
        """Equal for the rows and the columns of square images, of which it is enough to try one."""
        return tuple(self._member_outline(index, passage.axis) for index, passage in region.members.items())

    def _find_member_outline(self, index: int, axis: int) -> object:
        passage, tensors = self.rewriter.passage(index, axis), self.flow.tensors
        assert passage
        reads = zip(self.flow.operations[index].inputs, passage.reaches, strict=True)
        return index, *(reach and (reach._replace(axis=UNCUT), tensors[at].shape[reach.axis]) for at, reach in reads)

    def _joining(self, region: Region) -> int:
        sizes = [self.flow.size(tensor) for tensor in region.outputs]
        return 2 * max(sizes) if region.after else self.flow.crossing[region.stop] + min(sizes)

    def _find_least_repeated(self, index: int) -> int:
        self.spend(1)
        return min((self.member(index, axis)[1] for axis in self.rewriter.axes(index)), default=0)

    def _member(self, index: int, axis: int) -> tuple[int, int]:
        """The bytes that it reads and writes along the axis, and the persistent bytes that one more piece adds."""
        flow, passage = self.flow, self.rewriter.passage(index, axis)
        assert passage
        _, _, inputs, outputs, cost, _ = flow.operations[index]
        read = {tensor for tensor, reach in zip(inputs, passage.reaches, strict=True) if reach}
        widest = sum(map(flow.size, read)) + (0 if cost.overwrites else flow.size(outputs[0]))
        half = self.rewriter.part(index, axis, 0, math.ceil(flow.tensors[outputs[0]].shape[axis] / 2), 0)
        return widest, max(0, 2 * half.cost.persistent - cost.persistent)
