"""A ledger is all that the search for an order needs of a node list: who waits for whom, and who uses which bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.ir.program import Program
from engine.lowering.buffers import Buffer
from engine.packing.lives import load_curve
from engine.passes.rewrite import steps_of
from engine.program.order import Nodes
from engine.program.topology import inverted

# Per tensor, the steps that write their output over it if they are its last users, each with that output.
Takers = dict[str, dict[int, str]]


class Item(NamedTuple):
    """Bytes that are held from the first of their users to the last."""

    size: int
    users: tuple[int, ...]
    from_start: bool = False
    to_end: bool = False
    takers: Mapping[int, int] = {}  # the users that put their output on it if they come last, each with that many bytes


class Loads(NamedTuple):
    """Per position of an order."""

    before: Ints
    during: Ints


@dataclass(frozen=True, eq=False)
class Ledger:
    """Nodes are numbered in a legal order. `needs` lists, per node, those that must run before it."""

    needs: Sequence[Sequence[int]]
    items: Sequence[Item]
    base: int = 0  # held throughout
    estimated: frozenset[int] = field(default_factory=frozenset)  # control nodes, whose load may be overstated
    unread: int = 0  # graph inputs that nothing reads, which are held during the first step

    def __len__(self) -> int:
        return len(self.needs)

    @property
    def at_end(self) -> int:
        """The bytes held after the last node."""
        return self.base + sum(item.size for item in self.items if item.to_end)

    @cached_property
    def feeds(self) -> list[list[int]]:
        return inverted(self.needs, len(self))

    @cached_property
    def used_by(self) -> list[list[int]]:
        """Per node, its items."""
        return inverted([item.users for item in self.items], len(self))

    @cached_property
    def mirror(self) -> "Ledger":
        """The same with time running backwards, for building an order from its end. Outputs in place are left out."""
        items = [Item(item.size, item.users, item.to_end, item.from_start) for item in self.items]
        return replace(self, needs=self.feeds, items=items)

    def loads(self, order: Sequence[int]) -> Loads:
        position = np.argsort(order).tolist()
        taken, freed, reused = ([0] * len(self) for _ in range(3))
        held = self.base
        for item in self.items:
            positions = [position[user] for user in item.users]
            if item.from_start:
                held += item.size
            else:
                taken[min(positions)] += item.size
            if not item.to_end:
                last = max(positions)
                freed[last] += item.size
                reused[last] = max(reused[last], item.takers.get(order[last], 0))
        change = np.array(taken, dtype=np.int64) - freed
        before = held + np.cumsum(change) - change
        during = before + taken - reused
        during[0] += self.unread
        return Loads(before, during)

    def without(self, idle: set[int]) -> "Ledger":
        """Less some nodes that use no item and need only each other. The rest are numbered anew."""
        number = {node: new for new, node in enumerate(node for node in range(len(self)) if node not in idle)}

        def renumbered(nodes: Iterable[int]) -> tuple[int, ...]:
            return tuple(number[node] for node in nodes if node in number)

        items = [
            i._replace(users=renumbered(i.users), takers={number[n]: size for n, size in i.takers.items()})
            for i in self.items
        ]
        needs = [renumbered(self.needs[node]) for node in number]
        return Ledger(needs, items, self.base, frozenset(renumbered(self.estimated)))


def life(buffer: Buffer, steps: int) -> slice:
    """The steps during which a buffer is alive, in a program of that many."""
    touches = buffer.steps or [0]
    return slice(0 if buffer.from_start else touches[0], steps if buffer.to_end else touches[-1] + 1)


def load_profile(buffers: Sequence[Buffer], steps: int) -> Ints:
    """The bytes that these buffers hold at each step."""
    lives = [life(buffer, steps) for buffer in buffers]
    sizes = [buffer.size for buffer in buffers]
    return load_curve([each.start for each in lives], [each.stop for each in lives], sizes, steps + 1)


class Bookkeeper:
    """Makes the ledger of any node list of a program."""

    def __init__(self, program: Program, buffers: Sequence[Buffer], takers: Takers) -> None:
        """`buffers` are those that count."""
        self.program = program
        self.takers = takers
        self.size_of = Counter({name: buffer.size for buffer in buffers if takers for name in buffer.shifts})
        self.lasting = sum(buffer.size for buffer in buffers if buffer.from_start and buffer.to_end)
        self.unread = sum(buffer.size for buffer in buffers if not buffer.steps and not buffer.to_end)
        self.touched: defaultdict[int, list[Buffer]] = defaultdict(list)
        for buffer in buffers:
            for step in buffer.steps if buffer.size and not (buffer.from_start and buffer.to_end) else ():
                self.touched[step].append(buffer)

    def ledger(self, nodes: Nodes, needs: list[list[int]]) -> Ledger:
        spans = [steps_of(self.program, node) for node in nodes]
        whole = range(spans[0].start, spans[-1].stop)
        position = {span.start: index for index, span in enumerate(spans) if len(span) == 1}
        users: defaultdict[Buffer, dict[int, None]] = defaultdict(dict)
        for index, span in enumerate(spans):
            for buffer in (buffer for step in span for buffer in self.touched.get(step, ())):
                users[buffer][index] = None
        items: list[Item] = []
        inner: defaultdict[int, list[Buffer]] = defaultdict(list)
        for buffer, own in users.items():
            from_start = buffer.from_start or buffer.steps[0] < whole.start
            to_end = buffer.to_end or buffer.steps[-1] >= whole.stop
            outputs = (each for name in buffer.shifts for each in self.takers.get(name, {}).items())
            takers = {position[step]: self.size_of[output] for step, output in outputs if step in position}
            item = Item(buffer.size, tuple(own), from_start, to_end, takers)
            if len(own) == 1 and len(spans[item.users[0]]) > 1 and not (from_start or to_end):
                inner[item.users[0]].append(buffer)
            else:
                items.append(item)
        items += [Item(_peak(buffers), (index,)) for index, buffers in inner.items()]
        controls = frozenset(index for index, span in enumerate(spans) if len(span) > 1)
        return Ledger(needs, items, self.lasting, controls, 0 if whole.start else self.unread)


def _peak(buffers: list[Buffer]) -> int:
    """The most that the buffers inside one control node hold at a time."""
    first = min(buffer.steps[0] for buffer in buffers)
    lower, upper = [each.steps[0] - first for each in buffers], [each.steps[-1] + 1 - first for each in buffers]
    return int(load_curve(lower, upper, [buffer.size for buffer in buffers]).max())
