"""Orders that take about linear time to make. The search starts from the best of them."""

import heapq
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from engine.passes.reorder.ledger import Ledger
from engine.program.topology import post_order

Order = list[int]


def first_orders(ledger: Ledger) -> Iterator[Order]:
    original = list(range(len(ledger)))
    deep = _depth_first(ledger)
    yield deep
    for guide in (original, deep):
        yield from _tightened(ledger, guide)
    yield _listed(ledger, original, _least_growth)
    yield _listed(ledger.mirror, original[::-1], _least_growth)[::-1]


def _tightened(ledger: Ledger, order: Order) -> Iterator[Order]:
    """The order with the nodes that free memory pulled forward, and then with those that take memory held back."""
    early = _listed(ledger, order, _frees_first)
    yield early
    yield _listed(ledger.mirror, early[::-1], _frees_first)[::-1]


def _frees_first(growth: int) -> int:
    return int(growth > 0)


def _least_growth(growth: int) -> int:
    return growth


def _listed(ledger: Ledger, guide: Sequence[int], urgency: Callable[[int], int]) -> Order:
    """Always run the ready node with the lowest urgency figure; the guide breaks ties."""
    rank = np.argsort(guide).tolist()
    waiting = [len(needs) for needs in ledger.needs]
    left = [len(item.users) for item in ledger.items]
    growth = [0] * len(ledger)  # what running a node now would add to the bytes held
    for item in ledger.items:
        for user in item.users:
            growth[user] += item.size * ((not item.from_start) - (len(item.users) == 1 and not item.to_end))
    ready = [(urgency(growth[node]), rank[node], node) for node in range(len(ledger)) if not waiting[node]]
    heapq.heapify(ready)
    done: dict[int, None] = {}

    def offer(node: int) -> None:
        if not waiting[node] and node not in done:
            heapq.heappush(ready, (urgency(growth[node]), rank[node], node))

    while ready:
        node = heapq.heappop(ready)[-1]
        if node in done:  # growth only falls, so a node's latest entry comes out first
            continue
        done[node] = None
        for index in ledger.used_by[node]:
            item = ledger.items[index]
            left[index] -= 1
            relief = (left[index] == len(item.users) - 1 and not item.from_start) + (
                left[index] == 1 and not item.to_end
            )
            for user in item.users if relief else ():
                growth[user] -= relief * item.size
                offer(user)
        for later in ledger.feeds[node]:
            waiting[later] -= 1
            offer(later)
    return list(done)


def _depth_first(ledger: Ledger) -> Order:
    """Compute one operand fully before the next. The one that needs most memory beyond its result goes first."""
    result, own = [0] * len(ledger), [0] * len(ledger)
    for item in ledger.items:
        for user in item.users:
            own[user] += item.size
        if not item.from_start and (item.to_end or len(item.users) > 1):
            result[min(item.users)] += item.size
    need: list[int] = []

    def by_need(nodes: Sequence[int]) -> list[int]:
        return sorted(nodes, key=lambda node: (result[node] - need[node], node))

    operands = []
    for node, needs in enumerate(ledger.needs):
        operands.append(by_need(needs))
        most, held = own[node], 0
        for operand in operands[node]:
            most = max(most, held + need[operand])
            held += result[operand]
        need.append(most)
    return post_order(by_need([node for node, later in enumerate(ledger.feeds) if not later]), operands)
