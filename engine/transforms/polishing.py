"""Changing cuts until their pieces can be packed.

The search adds up the bytes that are alive. But a trimmed input stays where it is and a joined tensor needs one gap, so
those bytes do not always fit together. Pieces of other lengths often do, or the next best way to cut.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import count

from engine.transforms.actions import Action, Tally, loads_within, tally
from engine.transforms.cuts import Cut, actions_of, cut_actions
from engine.transforms.layouts import Layout, sparing
from engine.transforms.search import CutSearch, Proposal

EFFORT = 80_000  # actions listed
EFFORT_PER_CUT = 8000
PACKING_COST = 4  # packing some actions takes about this many times as long as listing them
PACKING_EFFORT = 0.002
NEIGHBOURS = 6  # operations
CLOSE_ENOUGH = 1.0005


class Polisher:
    def __init__(self, search: CutSearch) -> None:
        self.search, self.rewriter, self.flow = search, search.rewriter, search.flow
        self.effort = EFFORT * self.rewriter.options.effort
        self._settled: dict[tuple[Cut | None, Cut, int], tuple[Cut, int]] = {}

    @property
    def is_done(self) -> bool:
        return self.effort < 0 or self.search.must_end

    def best_packed(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Polish the most promising first, until none is left that could win. The best comes first."""
        order = count()
        waiting = sorted((each.estimate, next(order), each, frozenset[Cut]()) for each in proposals)
        results: list[Proposal] = []
        seen = set()
        while waiting and not self.is_done:
            estimate, _, proposal, avoided = heapq.heappop(waiting)
            if results and estimate * CLOSE_ENOUGH >= min(each.estimate for each in results):
                break
            if proposal.cuts in seen:
                continue
            seen.add(proposal.cuts)
            polished, hard_to_pack = self.polished(proposal)
            results.append(polished)
            for cuts in hard_to_pack:
                if other := self.search.avoiding(avoided | cuts, proposal.added.peak):
                    heapq.heappush(waiting, (other.estimate, next(order), other, avoided | cuts))
        return sorted(results, key=lambda each: each.estimate)

    def polished(self, proposal: Proposal) -> tuple[Proposal, list[frozenset[Cut]]]:
        """The proposal with the peak at which it packs, and sets of cuts that make that higher than the search assumed.

        A model's blocks are often alike, so one set has all such cuts.
        """
        spare_work, peak = self.rewriter.most_work - proposal.added.work, proposal.added.peak
        cuts: list[Cut] = []
        worst: Sequence[Cut] = ()
        too_high, starts = set(), [cut.region.start for cut in proposal.cuts]
        for position, cut in enumerate(proposal.cuts):
            end = min([cut.region.stop + NEIGHBOURS, len(self.flow.operations), *starts[position + 1 :]])
            moved, packed = self._settle(cuts[-1] if cuts else None, cut, end, peak, cut.added.work + spare_work)
            spare_work -= moved.added.work - cut.added.work
            cuts.append(moved)
            if packed > proposal.added.peak:
                too_high.add(cut)
            if packed > peak:
                peak, worst = packed, proposal.cuts[max(0, position - 1) : position + 1]
        hard_to_pack = dict.fromkeys(filter(None, [frozenset(too_high), *(frozenset([cut]) for cut in worst)]))
        return Proposal(tuple(cuts), reduce(Tally.then, (cut.added for cut in cuts), Tally(peak))), list(hard_to_pack)

    def _settle(self, previous: Cut | None, cut: Cut, end: int, goal: int, most_work: int) -> tuple[Cut, int]:
        """Take each move that packs lower together with its surroundings, which decide where its ends may lie.

        Those are the cut before, or else some operations, and the operations up to `end`.
        """
        known, least = self._settled.get((previous, cut, end), (None, 0))
        if known and known.added.work <= most_work:
            return known, least
        replaced = range(previous.region.start if previous else max(0, cut.region.start - NEIGHBOURS), end)
        opening = actions_of(self.rewriter, [previous] if previous else [], range(replaced.start, cut.region.start))
        closing = actions_of(self.rewriter, [], range(cut.region.stop, end))

        def packed(actions: list[Action]) -> int:
            self.effort -= PACKING_COST * (len(opening) + len(actions) + len(closing))
            spared = sparing(self.flow, opening + actions + closing, goal, replaced)
            return Layout(self.flow, spared, self.search.packing_limits, replaced).improve(goal, PACKING_EFFORT)

        best, least, last_effort = cut, packed(cut_actions(self.rewriter, cut)), self.effort - EFFORT_PER_CUT
        moves, tried = self._moves(cut), {cut.bounds}
        while least > goal and self.effort > last_effort and not self.is_done and (bounds := next(moves, None)):
            if bounds not in tried:
                tried.add(bounds)
                moved, actions = self._with_bounds(cut, bounds)
                if moved.added.peak < least and moved.added.work <= most_work and (lower := packed(actions)) < least:
                    best, least, moves = moved, lower, self._moves(moved)
        self._settled[previous, cut, end] = best, least
        return best, least

    def _moves(self, cut: Cut) -> Iterator[tuple[int, ...]]:
        """One bound moves, or all from that one on; short moves come first."""
        bounds = cut.bounds
        grain = self.rewriter.grain(cut.region.stop - 1, cut.region.axis)
        for distance in range(grain, 2 * bounds[-1] // (len(bounds) - 1), grain):
            for shift in (-distance, distance):
                for first in range(1, len(bounds) - 1):
                    for last in (first + 1, len(bounds) - 1):
                        moved = (*bounds[:first], *(each + shift for each in bounds[first:last]), *bounds[last:])
                        if moved[first - 1] < moved[first] and moved[last - 1] < moved[last]:
                            yield moved

    def _with_bounds(self, cut: Cut, bounds: tuple[int, ...]) -> tuple[Cut, list[Action]]:
        flow, region = self.flow, cut.region
        actions = cut_actions(self.rewriter, cut._replace(bounds=bounds))
        self.effort -= len(actions)
        during = loads_within(flow, actions, range(region.start, region.stop))
        return cut._replace(bounds=bounds, added=region.beyond_whole(tally(actions, during))), actions
