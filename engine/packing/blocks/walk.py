"""The walk through the steps that opens, frees and reuses blocks."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.packing.problem import BlockPolicy, Problem, SearchLimits

TENANTS_BETWEEN_LOOKS = 4096  # at the clock and the signal to stop


class Tenants:
    """The problem's groups, each as one box around its members. Arrays have one entry per group."""

    def __init__(self, problem: Problem) -> None:
        order = np.argsort(problem.group, kind="stable")
        starts = np.flatnonzero(np.diff(problem.group[order], prepend=-1))

        def each(combine: np.ufunc, values: np.ndarray) -> Ints:
            return combine.reduceat(values[order], starts) if len(order) else values

        policy = problem.policy or _ordinary(problem)
        self.size = each(np.maximum, problem.shift + problem.size)
        self.request = np.where(np.diff(starts, append=len(order)) > 1, self.size, each(np.maximum, policy.request))
        self.alignment = each(np.lcm, problem.alignment)
        self.lower = each(np.minimum, problem.lower)
        self.upper = each(np.maximum, problem.upper)
        self.opened = each(np.minimum, policy.opened)
        self.end = each(np.maximum, policy.end)
        self.release = each(np.maximum, policy.release)
        self.tier = each(np.maximum, policy.tier)
        self.takes = each(np.logical_and, policy.takes)
        self.gives = each(np.logical_and, policy.gives)
        self.pin = each(np.minimum, problem.pin)
        label = each(np.minimum, problem.label)
        self.label = np.where((label == each(np.maximum, problem.label)) & (self.takes | (self.tier > 0)), label, 0)
        self.stream = each(np.maximum, policy.stream)
        self.seen = self.lower[:, None] if problem.clocks is None else each(np.minimum, problem.clocks.seen)
        self.done = self.upper[:, None] if problem.clocks is None else each(np.maximum, problem.clocks.done)
        self.on_one_stream = np.ones(len(starts), dtype=bool)
        if problem.clocks is not None:
            self.stream = self.stream if problem.policy else self.done.argmax(axis=1)
            elsewhere = np.arange(self.done.shape[1]) != self.stream[:, None]
            self.on_one_stream = ~(elsewhere & (self.done > 0)).any(axis=1)
        pinned = (self.pin != UNSET) & (self.size > 0)
        self.pinned_ranges = list(zip(self.pin[pinned].tolist(), (self.pin + self.size)[pinned].tolist(), strict=True))

    def may_follow(self, earlier: int, later: int) -> bool:
        return self.done.shape[1] == 1 or bool((self.done[earlier] <= self.seen[later]).all())


def _ordinary(problem: Problem) -> BlockPolicy:
    zeros, yes = np.zeros(len(problem), dtype=np.int64), np.ones(len(problem), dtype=bool)
    return BlockPolicy(problem.size, zeros, problem.lower, problem.upper - 1, zeros, zeros, takes=yes, gives=yes)


@dataclass(eq=False, slots=True)
class Block:
    number: int
    size_class: int
    alignment: int
    label: int
    tier: int
    stream: int
    exclusive: bool
    tenants: list[int] = field(default_factory=list)  # in order; each is done before the next one starts
    size: int = 0  # of its largest tenant
    parent: "Block | None" = None
    children: list["Block"] = field(default_factory=list)
    offset: int = 0
    final_size: int = 0


def assign_blocks(tenants: Tenants, classes: tuple[int, ...], limits: SearchLimits) -> list[Block] | None:
    """Each tenant takes the most recently freed block of its stream, class and label, or else opens one."""
    blocks: list[Block] = []
    free: defaultdict[tuple[int, int, int, int], list[Block]] = defaultdict(list)
    busy: list[tuple[int, int, int, int]] = []  # a heap of (upper, release, tenant, block)
    order = np.argsort(tenants.opened, kind="stable")
    order = order[((tenants.size > 0) & (tenants.pin == UNSET))[order]]
    frees = tenants.gives & tenants.on_one_stream
    columns = (tenants.opened, tenants.request, tenants.alignment, tenants.label, tenants.tier, tenants.stream)
    table = np.stack([order, *(column[order] for column in columns)], axis=1)
    for count, row in enumerate(table, start=1):
        if count % TENANTS_BETWEEN_LOOKS == 0 and limits.stop.is_set():
            return None
        tenant, opened, request, alignment, label, tier, stream = row.tolist()
        while busy and busy[0][0] <= opened:
            block = blocks[heappop(busy)[3]]
            free[block.stream, block.size_class, block.label, block.alignment].append(block)
        size_class = classes[bisect_left(classes, request)] if classes and request <= classes[-1] else request
        stack = free[stream, size_class, label, alignment]
        takes = bool(tenants.takes[tenant])
        if stack and takes and not tier and tenants.may_follow(stack[-1].tenants[-1], tenant):
            block = stack.pop()
        else:
            block = Block(len(blocks), size_class, alignment, label, tier, stream, exclusive=not takes)
            blocks.append(block)
        block.tenants.append(tenant)
        block.size = max(block.size, int(tenants.size[tenant]))
        if frees[tenant]:
            heappush(busy, (int(tenants.upper[tenant]), int(tenants.release[tenant]), tenant, block.number))
    return blocks
