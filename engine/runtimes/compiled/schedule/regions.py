"""What a run of layers needs as one region.

The last layer pulls the rows that it needs, so each row is made just before its first use. A region therefore grows
backwards: putting a layer in front leaves the order of the others, and their rings, as they are.
"""

from collections.abc import Iterator, Mapping
from functools import reduce
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.ir.rows import Overlap
from engine.runtimes.compiled.schedule.links import Link, Links

MOST_LAYERS = 64  # in one region; the generated code counts the turns of each on the stack


class Candidate(NamedTuple):
    """A region that a schedule may use."""

    first: int
    last: int
    size: int  # of all that lies in the arena while it runs
    rings: Mapping[str, int]  # the rows that each has room for
    overlap: Overlap | None = None


class Growth:
    """The region that ends with a given layer."""

    def __init__(self, links: Links, last: int) -> None:
        self.links, self.last, self.first = links, last, last + 1
        self.order: NDArray[np.uint8] = np.zeros(0, np.uint8)  # for each turn, how far its layer lies before the last
        self.rings: dict[str, int] = {}
        self.own_size = 0  # of what its layers write, and of their scratch
        self._turn_scratch = 0
        self._largest_output: str | None = None  # of those that are whole
        self._inputs: set[str] = set()  # from outside, and needed by nothing after it

    @property
    def can_grow(self) -> bool:
        """A layer that changes a variable stays apart."""
        layers = self.links.chain.layers
        return not (layers[self.first].states or layers[self.first - 1].states)

    @property
    def least_size(self) -> int:
        """Even with the best overlap."""
        overlap = self.links.size[self._largest_output] if self._largest_output else 0
        return max(self.own_size, self.links.alive_before[self.first] + self.own_size - overlap)

    def grow(self) -> None:
        links = self.links
        self.first -= 1
        work = links.work[self.first]
        name = work.output
        readers = [(link, self._times(link.layer)) for link in links.readers[name] if link.layer <= self.last]
        due = self._due(work.rows, readers)
        is_inner = name in links.size and links.last_use[name] <= self.last
        room = links.ring_rows(work, self._most_alive(due, readers)) if is_inner else work.rows
        if room < work.rows:
            self.rings[name] = room
            self.own_size += align_up(room * work.row_bytes, links.alignment)
        elif name in links.size:
            self.own_size += links.size[name]
            self._largest_output = max(self._largest_output or name, name, key=links.size.__getitem__)
        more = max(0, links.turn_scratch[self.first] - self._turn_scratch)
        self._turn_scratch += more
        self.own_size += links.scratch[self.first] + more
        self._insert(due.repeat(work.turns_per_row))
        self._inputs.discard(name)
        self._inputs.update(
            read.tensor for read in work.reads if links.last_use.get(read.tensor, self.last + 1) <= self.last
        )

    def candidates(self) -> Iterator[Candidate]:
        """As it is, and with its largest output over its largest input."""
        sizes = self.links.size
        plain = Candidate(self.first, self.last, self.links.alive_before[self.first] + self.own_size, dict(self.rings))
        yield plain
        if self._inputs and self._largest_output:
            source, output = max(sorted(self._inputs), key=sizes.__getitem__), self._largest_output
            distance = self._distance(source, output)
            if (saving := min(sizes[output] - distance, sizes[source])) > 0:
                yield plain._replace(size=plain.size - saving, overlap=Overlap(source, output, distance))

    def _insert(self, due: Ints) -> None:
        """As `np.insert` does, which takes several times as long."""
        is_old = np.ones(len(self.order) + len(due), bool)
        is_old[due + np.arange(len(due))] = False
        order = np.full(len(is_old), self.last - self.first, np.uint8)
        order[is_old] = self.order
        self.order = order

    def _times(self, layer: int) -> Ints:
        """Where its turns stand in the order."""
        return (self.order == self.last - layer).nonzero()[0]

    def _due(self, rows: int, readers: list[tuple[Link, Ints]]) -> Ints:
        """By row, the turn that it must come before. A layer that nothing here reads keeps pace with the others."""
        end = len(self.order)
        if not readers:
            return np.arange(1, rows + 1) * end // rows
        return reduce(np.minimum, [np.concatenate((times, [end]))[link.first_turn] for link, times in readers])

    def _most_alive(self, due: Ints, readers: list[tuple[Link, Ints]]) -> int:
        """Of the rows that are made at these times."""
        if not readers:
            return 1
        needed_until = reduce(np.maximum, [np.concatenate((times, [-1]))[link.last_turn] for link, times in readers])
        return max(1, int((np.arange(1, len(due) + 1) - needed_until.searchsorted(due)).max()))

    def _distance(self, source: str, output: str) -> int:
        """The least at which no row of the output lands on a byte of the source that is still to be read."""
        writer = self.links.writer[output]
        work = self.links.work[writer]
        written = self._times(writer)[work.turns_per_row - 1 :: work.turns_per_row]
        ends = np.arange(1, work.rows + 1) * work.row_bytes
        apart = on_top = 0
        for link in (link for link in self.links.readers[source] if link.layer >= self.first):
            distance = int((ends - link.lowest[self._times(link.layer).searchsorted(written)]).max())
            apart = max(apart, distance)
            if not (link.layer == writer and link.read.is_elementwise):  # which may write each row exactly on its own
                on_top = max(on_top, distance)
        return align_up(apart, self.links.alignment) if on_top else 0


def candidates(links: Links, most_layers: int, sizes: range, stop: Event) -> list[list[Candidate]]:
    """By last layer: that layer alone, and the longer regions that a schedule of one of these sizes could need.

    A region is of no use if its layers are small enough alone, or if its first layer leaves no ring.
    """
    found: list[list[Candidate]] = []
    last_large = -MOST_LAYERS
    for last in range(len(links.work)):
        growth = Growth(links, last)
        growth.grow()
        found.append(list(growth.candidates()))
        if found[-1][0].size > sizes.start:
            last_large = last
        first = max(0, last - most_layers + 1)
        while first <= last_large and growth.first > first and growth.can_grow and not stop.is_set():
            growth.grow()
            if growth.own_size >= sizes.stop:
                break
            is_useful = growth.first <= last_large and links.work[growth.first].output in growth.rings
            if is_useful and growth.least_size < sizes.stop:
                found[-1] += (each for each in growth.candidates() if each.size < sizes.stop)
    return found


def order_of(links: Links, region: Candidate) -> bytes:
    """For `Region.order`."""
    growth = Growth(links, region.last)
    while growth.first > region.first:
        growth.grow()
    return (region.last - region.first - growth.order).tobytes()
