"""The best order of a stretch of nodes, by dynamic programming over the sets of nodes that have run.

What is held after a set has run does not depend on the order within it, so only the best way to each set is kept.
Keeping all sets is exact; keeping a few per step makes it a beam search. Sets are bit masks.
"""

import heapq
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from engine.levers.ledger import Ledger

MOST_BRANCHES = 32  # ready nodes tried from one set


@dataclass
class Allowance:
    """How much more searching may be done. A unit of work is one node tried on one set."""

    work: float
    deadline: float | None
    stop: threading.Event

    def is_spent(self) -> bool:
        return self.work <= 0 or self.must_stop()

    def must_stop(self) -> bool:
        return self.stop.is_set() or (self.deadline is not None and time.monotonic() > self.deadline)


class Outcome(NamedTuple):
    order: list[int] | None  # of the window's own positions; None if none stays below the ceiling
    is_exact: bool


class _Use(NamedTuple):
    users: int
    size: int
    opens: bool  # no earlier node has used the item
    closes: bool  # no later one will
    is_taken: bool  # this node's output may lie on it


class _Trail(NamedTuple):
    node: int
    earlier: "_Trail | None"


class _State(NamedTuple):
    held: int
    peak: int
    ready: int
    trail: _Trail | None


class Window:
    """Some consecutive nodes of an order. However they are arranged, the loads outside stay the same."""

    def __init__(self, ledger: Ledger, nodes: Sequence[int], position: Sequence[int], held: int) -> None:
        """`position` gives each node's place in the order, and `held` the bytes held before the first of these."""
        start, count = position[nodes[0]], len(nodes)
        self.held = held

        def inside(others: Sequence[int]) -> list[int]:
            return [at for other in others if 0 <= (at := position[other] - start) < count]

        self.needs = [sum(1 << at for at in inside(ledger.needs[node])) for node in nodes]
        self.feeds = [inside(ledger.feeds[node]) for node in nodes]
        self.uses: list[list[_Use]] = [[] for _ in nodes]
        for index in {index for node in nodes for index in ledger.used_by[node]}:
            item = ledger.items[index]
            places = [position[user] - start for user in item.users]
            own = [at for at in places if 0 <= at < count]
            opens, closes = not item.from_start and min(places) >= 0, not item.to_end and max(places) < count
            mask = sum(1 << at for at in own)
            for at in own if opens or closes else ():
                self.uses[at].append(_Use(mask, item.size, opens, closes, nodes[at] in item.takers))

    def loads(self, order: Sequence[int]) -> tuple[list[int], list[int]]:
        """The bytes held before and during each node."""
        before, during, done, held = [], [], 0, self.held
        for node in order:
            rise, growth = self._effect(done, node)
            before.append(held)
            during.append(held + rise)
            done, held = done | 1 << node, held + growth
        return before, during

    def search(self, ceiling: int, enough: int, width: int, allowance: Allowance) -> Outcome:
        """The order with the least peak below `ceiling`. Peaks up to `enough` count as equally good."""
        ready = sum(1 << node for node, needs in enumerate(self.needs) if not needs)
        states, is_exact = {0: _State(self.held, enough, ready, None)}, True
        for _ in self.needs:
            if len(states) > width:
                states, is_exact = dict(heapq.nsmallest(width, states.items(), key=lambda entry: entry[1][:2])), False
            following: dict[int, _State] = {}
            for done, state in states.items():
                if allowance.is_spent():
                    return Outcome(None, False)
                moves, is_complete = self._moves(done, state, ceiling, allowance)
                is_exact &= is_complete
                for node, peak, held in moves:
                    after = done | 1 << node
                    if after not in following or peak < following[after].peak:
                        ready = state.ready ^ 1 << node | self._enabled(after, node)
                        following[after] = _State(held, peak, ready, _Trail(node, state.trail))
            if not following:
                return Outcome(None, is_exact)
            states = following
        (last,) = states.values()
        return Outcome(_unwound(last.trail), is_exact)

    def _moves(
        self, done: int, state: _State, ceiling: int, allowance: Allowance
    ) -> tuple[list[tuple[int, int, int]], bool]:
        """Each node worth running next, with the peak and the bytes held after it; and whether none was left out."""
        moves = []
        for node in islice(_bits(state.ready), MOST_BRANCHES):
            allowance.work -= 1
            rise, growth = self._effect(done, node)
            load = state.held + rise
            if growth <= 0 and load <= state.peak:  # it costs nothing now, and no later step is the worse for it
                return [(node, state.peak, state.held + growth)], True
            if load < ceiling:
                moves.append((node, max(load, state.peak), state.held + growth))
        return moves, state.ready.bit_count() <= MOST_BRANCHES

    def _effect(self, done: int, node: int) -> tuple[int, int]:
        """What running a node adds to the bytes held: while it runs, and for good."""
        after = done | 1 << node
        taken = freed = reused = 0
        for users, size, opens, closes, is_taken in self.uses[node]:
            if opens and not users & done:
                taken += size
            if closes and users & after == users:
                freed += size
                if is_taken:
                    reused = size
        return taken - reused, taken - freed

    def _enabled(self, done: int, node: int) -> int:
        enabled = 0
        for later in self.feeds[node]:
            if self.needs[later] & done == self.needs[later]:
                enabled |= 1 << later
        return enabled


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _unwound(trail: _Trail | None) -> list[int]:
    order = []
    while trail:
        order.append(trail.node)
        trail = trail.earlier
    return order[::-1]
