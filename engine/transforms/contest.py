"""Finding the proposal that packs into the least RAM.

Packing the pieces of a region well can take long. So many layouts get a little work, and only the best get much.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from engine.transforms.cuts import actions_of
from engine.transforms.layouts import Layout, sparing
from engine.transforms.search import CutSearch, Proposal

MOST_ACTIONS = 8000  # in all the layouts that enter
FIRST_LOOK = 0.003  # the effort that each of them gets
ROUNDS = ((8, 0.015), (4, 0.06), (2, 0.15), (1, 0.2), (1, 0.2))  # how many of the best go on, and the effort for each
HOPE = 0.85  # of the gap to its bound, the share that a layout may yet close; it falls with each search
WORTH_ALL_EFFORT = 0.02  # a layout that could win a smaller share of the total gets less
GLANCE = 0.03  # the effort for a proposal on its own


class Entry(NamedTuple):
    proposal: Proposal
    layout: Layout

    @property
    def total(self) -> int:
        """As `Proposal.estimate`, but with the peak at which it packs."""
        return self.layout.peak + self.proposal.added.persistent

    @property
    def least(self) -> int:
        return self.layout.bound + self.proposal.added.persistent

    @property
    def promise(self) -> float:
        """Where more work may bring it. A long layout looks poor until it has had enough."""
        return self.total - (self.total - self.least) * HOPE**self.layout.searches


class Contest:
    def __init__(self, search: CutSearch) -> None:
        self.search, self._flow, self._effort = search, search.flow, search.rewriter.options.effort
        self._entries: dict[Proposal, list[Entry]] = {}

    def glance(self, proposal: Proposal) -> Entry:
        """Most proposals pack as the search assumed with little work."""
        if proposal not in self._entries:
            entry = self._entry(proposal, proposal.added.peak)
            entry.layout.improve(proposal.added.peak, GLANCE * self._effort)
            self._entries[proposal] = [entry]
        return min(self._entries[proposal], key=lambda each: each.total)

    def winner(self, proposals: Iterable[Proposal], goal: int = 0) -> Entry:
        """The proposals come from the most promising to the least. The work ends at a total within the goal."""
        entries: list[Entry] = []
        for proposal in proposals:
            best = min((each.total for each in entries), default=math.inf)
            is_full = sum(len(each.layout.actions) for each in entries) > MOST_ACTIONS
            if entries and (best <= goal or is_full or self.search.must_end):
                break
            if proposal.added.persistent + max((cut.added.peak for cut in proposal.cuts), default=0) < best:
                for entry in self._variants(proposal):
                    entries.append(entry)
                    self._improve(entry, entries, goal, FIRST_LOOK)
        for count, effort in ROUNDS:
            best = min(each.total for each in entries)
            for entry in sorted((each for each in entries if each.least < best), key=lambda each: each.promise)[:count]:
                self._improve(entry, entries, goal, effort)
        return min(entries, key=lambda each: each.total)

    def _improve(self, entry: Entry, rivals: Iterable[Entry], goal: int, effort: float) -> None:
        best = min(each.total for each in rivals)
        if entry.least < best > goal and not self.search.must_end:
            hope = 1 if goal else min(1, (1 - entry.least / best) / WORTH_ALL_EFFORT)
            aim = max(entry.layout.bound, goal - entry.proposal.added.persistent)
            entry.layout.improve(aim, max(effort * hope, FIRST_LOOK) * self._effort)

    def _variants(self, proposal: Proposal) -> list[Entry]:
        """With as few slices in place as its peak allows, and with all."""
        entries = self._entries.setdefault(proposal, [])
        for peak in (proposal.added.peak, 0)[len(entries) :]:
            entry = self._entry(proposal, peak)
            if all(entry.layout.actions != each.layout.actions for each in entries):
                entries.append(entry)
        return entries

    def _entry(self, proposal: Proposal, peak: int) -> Entry:
        actions = sparing(self._flow, actions_of(self.search.rewriter, proposal.cuts), peak)
        return Entry(proposal, Layout(self._flow, actions, self.search.packing_limits))
