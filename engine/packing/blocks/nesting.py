"""Packing blocks inside each other where their lives allow."""

from bisect import bisect_left

import numpy as np

from engine.base.arrays import Ints
from engine.packing.blocks.walk import Block, Tenants
from engine.packing.problem import SearchLimits

Lives = list[tuple[int, int]]  # (first step, last step), ascending


def nest(blocks: list[Block], tenants: Tenants, limits: SearchLimits) -> None:
    """Examine each pair by the earlier block, then by the later one. Stopping early only leaves the plan larger."""
    nesting = _Nesting(blocks, tenants)
    for early in blocks:
        if limits.stop.is_set():
            return
        if not (early.exclusive or early.parent or early.tier) and tenants.gives[early.tenants[-1]]:
            nesting.pair_up(early)


class _Nesting:
    def __init__(self, blocks: list[Block], tenants: Tenants) -> None:
        self.blocks = blocks
        self.tenants = tenants
        firsts = [block.tenants[0] for block in blocks]
        self.opened, self.first_end, self.label = tenants.opened[firsts], tenants.end[firsts], tenants.label[firsts]
        self.size = np.array([block.size for block in blocks], dtype=np.int64)
        # Room for children. One alignment to spare lets two padded halves fit in one padded whole.
        self.room = self.size + np.array([0 if block.tier else block.alignment for block in blocks], dtype=np.int64)
        self.available = np.array([not block.exclusive for block in blocks], dtype=bool)
        self.can_be_child = np.array([not block.tier for block in blocks], dtype=bool)
        lives = list(zip(tenants.lower.tolist(), tenants.end.tolist(), strict=True))
        self.own = [[lives[tenant] for tenant in block.tenants] for block in blocks]
        # The lives of a block and its descendants, while they are disjoint and all on its stream.
        self.family: list[Lives | None] = [
            own if tenants.on_one_stream[block.tenants].all() and not block.tier else None
            for block, own in zip(blocks, self.own, strict=True)
        ]
        self.on_one_stream = [lives is not None for lives in self.family]

    def pair_up(self, early: Block) -> None:
        if not self.tenants.on_one_stream[early.tenants[-1]]:
            return  # never freed
        candidates = self._opened_while_idle(early)
        while len(candidates):
            takes_late = self.can_be_child[candidates] & (self.size[candidates] <= self.room[early.number])
            fitting = takes_late | (self.size[early.number] <= self.room[candidates])
            candidates, takes_late = candidates[fitting], takes_late[fitting]
            for position in range(len(candidates)):
                late = self.blocks[candidates[position]]
                parent, child = (early, late) if takes_late[position] else (late, early)
                if self._ordered(early, late, child) or self._interleaved(parent, child):
                    self._adopt(parent, child)
                    break
            else:
                return
            if early.parent:
                return
            candidates = candidates[position + 1 :]

    def _opened_while_idle(self, early: Block) -> Ints:
        """The only blocks that can nest with it: their first tenant lives between two of its own, or after all."""
        starts, ends = np.array(self.own[early.number], dtype=np.int64).T
        low = np.searchsorted(self.opened, ends, side="right")
        next_start = np.append(starts[1:], np.iinfo(np.int64).max)
        counts = np.maximum(np.searchsorted(self.opened, next_start) - low, 0)
        later = np.arange(counts.sum()) + np.repeat(low - (counts.cumsum() - counts), counts)
        idle = self.first_end[later] < np.repeat(next_start, counts)
        return later[idle & self.available[later] & (self.label[later] == early.label)]

    def _ordered(self, early: Block, late: Block, child: Block) -> bool:
        """Whether the early block is done with before the late one is first used."""
        last, first = early.tenants[-1], late.tenants[0]
        ends_first = self.tenants.end[last] < self.tenants.lower[first]
        return not child.children and bool(ends_first) and self.tenants.may_follow(last, first)

    def _interleaved(self, parent: Block, child: Block) -> bool:
        """Whether the two are on one stream, and never in use at the same step."""
        family = self.family[child.number]
        if family is None or not self.on_one_stream[parent.number] or parent.stream != child.stream:
            return False
        return not _meet(self.own[parent.number], family)

    def _adopt(self, parent: Block, child: Block) -> None:
        child.parent = parent
        parent.children.append(child)
        self.available[child.number] = False
        self.room[parent.number] -= child.size
        ours, theirs = self.family[parent.number], self.family[child.number]
        if ours is None or theirs is None or parent.stream != child.stream or _meet(ours, theirs):
            self.family[parent.number] = None
        else:
            self.family[parent.number] = sorted(ours + theirs)


def _meet(first: Lives, second: Lives) -> bool:
    few, many = sorted((first, second), key=len)
    for start, end in few:
        index = bisect_left(many, (end + 1,))
        if index and many[index - 1][1] >= start:
            return True
    return False
