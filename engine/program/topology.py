"""The engine's walks over numbered nodes."""

import heapq
from collections.abc import Iterable, Sequence


def topological_order(needs: Sequence[Sequence[int]]) -> list[int]:
    """Positions such that each follows those that it needs, and is otherwise as early as it was given.

    Members of a cycle, and all that need them, are left out.
    """
    waiting, feeds = list(map(len, needs)), inverted(needs, len(needs))
    ready = [position for position, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for later in feeds[order[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, later)
    return order


def post_order(roots: Sequence[int], needs: Sequence[Sequence[int]]) -> list[int]:
    """Depth first: each root in turn, after the positions that it needs, which come in turn too."""
    pending = [(root, False) for root in reversed(roots)]
    entered, order = set(), []
    while pending:
        position, is_ready = pending.pop()
        if is_ready:
            order.append(position)
        elif position not in entered:
            entered.add(position)
            pending += [(position, True), *((other, False) for other in reversed(needs[position]))]
    return order


def inverted(lists: Sequence[Iterable[int]], count: int) -> list[list[int]]:
    """For each number below `count`, the positions of the lists that hold it."""
    inverse: list[list[int]] = [[] for _ in range(count)]
    for index, members in enumerate(lists):
        for member in members:
            inverse[member].append(index)
    return inverse
