"""The edges of the search's shortest path: each is one region, cut along one axis in one mode."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from engine.ops.reach import Extent
from engine.transforms.actions import UNCUT, Tally
from engine.transforms.cuts import Cut, StripeCutter
from engine.transforms.dataflow import NO_TENSOR
from engine.transforms.regions import Region, region_of
from engine.transforms.rewriter import Rewriter
from engine.transforms.stripes import StripeMode


class _Minimums(NamedTuple):
    """What a region needs however it is cut."""

    joining: int  # at least this is alive while its outputs are joined
    widest: int  # the most bytes that one member reads and writes along the axis
    per_stripe: int  # the persistent bytes that one more stripe adds

    def least_persistent(self, cap: int) -> int:
        return self.per_stripe * max(1, self.widest // cap)


class PathEdge:
    """A region in one mode, with all that is known of it under the caps tried so far."""

    def __init__(self, cutter: StripeCutter, minimums: _Minimums) -> None:
        self.cutter, self.minimums = cutter, minimums
        self.results: dict[int, Cut | None] = {}

    def suits(self, cap: int) -> bool:
        """Writing stripes into the output needs all of that output from the start.

        Joining them at the end needs less until then, so it is preferred wherever the join fits under the cap.
        """
        return (self.minimums.joining > cap) == self.cutter.mode.fills

    def best_known(self, cap: int) -> Cut | Tally | None:
        """The cut under this cap if that is known, otherwise the least that it may add; None if it cannot fit."""
        nearest = min((tried for tried in self.results if tried >= cap), default=None)
        if nearest is None:
            return Tally(persistent=self.minimums.least_persistent(cap))
        cut = self.results[nearest]
        if cut is None or cut.added.peak <= cap:
            return cut
        return cut.added._replace(persistent=max(cut.added.persistent, self.minimums.least_persistent(cap)))


class EdgeFinder:
    """`loads` are the bytes in use at each operation of the uncut model. `spend` hears of the effort."""

    def __init__(self, rewriter: Rewriter, loads: Sequence[int], spend: Callable[[int], None]) -> None:
        self.rewriter, self.flow, self.loads, self._spend = rewriter, rewriter.flow, loads, spend
        self._edges = cache(self._edges_between)

    def useful(self, cap: int) -> Iterator[PathEdge]:
        """Those that begin and end at an operation above the cap, or go beyond it to where less is alive."""
        heavy = [index for index, load in enumerate(self.loads) if load > cap]
        longest, operations = self.rewriter.longest_region, self.flow.operations
        starts = {start: index for index in reversed(heavy) for start in self._narrowings(index, -1, cap)}
        stops = {stop for index in heavy for stop in self._narrowings(index + 1, 1, cap)}
        for start in sorted(starts):
            for stop in range(start + 1, min(start + longest, len(operations)) + 1):
                if operations[stop - 1].is_barrier:
                    break
                if stop > starts[start] and stop in stops:
                    yield from (edge for edge in self._edges(start, stop) if edge.suits(cap))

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

    def _edges_between(self, start: int, stop: int) -> list[PathEdge]:
        self._spend(stop - start)
        rewriter, outputs = self.rewriter, self.flow.operations[stop - 1].outputs
        methods = rewriter.methods
        shape = self.flow.tensors[outputs[0]].shape if outputs and outputs[0] != NO_TENSOR else ()
        axes = [axis for axis, length in enumerate(shape) if length > 1][: None if methods.other_axes else 1]
        regions = (region_of(self.flow, self.rewriter.passage, start, *rewriter.ending(stop, axis)) for axis in axes)
        distinct = {self._outline(region): region for region in reversed(list(filter(None, regions)))}
        edges = []
        for region in sorted(distinct.values(), key=lambda region: region.axis):
            minimums, has_halo = self._minimums(region), region.has_halo
            for mode in product(
                (False, True) if methods.trimming and region.freeable else (False,),
                (False, True) if methods.carrying and has_halo else (False,),
                range(rewriter.styles if methods.own_padding and has_halo else 1),
                (False, True) if methods.filling and rewriter.can_fill else (False,),
            ):
                edges.append(PathEdge(StripeCutter(self.rewriter, region, StripeMode(*mode), self._spend), minimums))
        return edges

    def _outline(self, region: Region) -> tuple[object, ...]:
        """Equal for the rows and the columns of square images, of which it is enough to try one."""
        tensors, operations = self.flow.tensors, self.flow.operations
        return tuple(
            (index, reach and (reach._replace(axis=UNCUT), tensors[tensor].shape[reach.axis]))
            for index, passage in region.members.items()
            for tensor, reach in zip(operations[index].inputs, passage.reaches, strict=True)
        )

    def _minimums(self, region: Region) -> _Minimums:
        flow = self.flow
        widest = per_stripe = 0
        for index, passage in region.members.items():
            _, _, inputs, outputs, cost, _ = flow.operations[index]
            read = {tensor for tensor, reach in zip(inputs, passage.reaches, strict=True) if reach}
            widest = max(widest, sum(map(flow.size, read)) + (0 if cost.overwrites else flow.size(outputs[0])))
            half = Extent(0, math.ceil(flow.tensors[outputs[0]].shape[passage.axis] / 2))
            per_stripe += max(0, 2 * self.rewriter.part(index, passage.axis, half, 0).cost.persistent - cost.persistent)
        output_sizes = [flow.size(tensor) for tensor in region.outputs]
        joining = 2 * max(output_sizes) if region.after else flow.crossing[region.stop] + min(output_sizes)
        return _Minimums(joining, widest, per_stripe)
