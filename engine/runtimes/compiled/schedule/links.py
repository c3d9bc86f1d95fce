"""Which layer needs which row of which tensor, and when."""

from collections import defaultdict
from itertools import accumulate
from math import lcm
from typing import NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.ir.rows import RowRead, RowWork
from engine.ops.reach import Reach
from engine.runtimes.compiled.chain import Chain

NEVER = 2**62  # a byte past every tensor


class Link(NamedTuple):
    """One read of a tensor by a layer."""

    layer: int
    lowest: Ints  # by turn, and once more after the last: the lowest byte that this or a later turn reads
    first_turn: Ints  # by row as it is written: the first turn that needs it; the number of turns if none does
    last_turn: Ints  # likewise the last turn that needs it or a row above it; -1 if none does
    read: RowRead


class Links:
    """A chain's tensors, without the variables: those lie apart, and no layer that changes one shares a region."""

    def __init__(self, chain: Chain, alignment: int) -> None:
        self.chain, self.alignment = chain, alignment
        self.work = [layer.work for layer in chain.layers]
        self.scratch = [align_up(layer.scratch, alignment) for layer in chain.layers]
        self.turn_scratch = [align_up(layer.turn_scratch, alignment) for layer in chain.layers]
        in_arena = (each for each in chain.tensors.values() if not each.is_variable)
        self.size = {each.name: align_up(each.size, alignment) for each in in_arena}
        self.writer = {work.output: index for index, work in enumerate(self.work)}
        self.readers: defaultdict[str, list[Link]] = defaultdict(list)
        for index, work in enumerate(self.work):
            for read in dict.fromkeys(read for read in work.reads if read.tensor in self.size):
                self.readers[read.tensor].append(self._link(index, read))
        # The first layer counts as a reader of every input, which the firmware has filled by then.
        self.last_use = {name: self.writer.get(name, 0) for name in self.size}
        self.last_use |= {name: links[-1].layer for name, links in self.readers.items()}
        self.last_use |= {each.name: len(self.work) for each in chain.outputs}
        self.alive_before = self._alive_before()
        self.least_peak = chain.least_peak(alignment)

    def ring_rows(self, work: RowWork, alive: int) -> int:
        """The room for that many of its rows. A reader may take the tensor in other rows, and none may be split."""
        unit = lcm(work.row_bytes, *(link.read.row_bytes for link in self.readers[work.output]))
        return align_up(alive, unit // work.row_bytes)

    def _link(self, layer: int, read: RowRead) -> Link:
        first, stop = _rows_read(read, self.work[layer].turns)
        is_idle = first >= stop
        lowest = np.minimum.accumulate(np.append(np.where(is_idle, NEVER, first * read.row_bytes), NEVER)[::-1])[::-1]
        highest = np.maximum.accumulate(np.where(is_idle, 0, stop * read.row_bytes))
        written = self.work[self.writer[read.tensor]] if read.tensor in self.writer else None
        edges = np.arange(written.rows + 1) * written.row_bytes if written else np.zeros(1, np.int64)
        return Link(layer, lowest, highest.searchsorted(edges[:-1], "right"), lowest.searchsorted(edges[1:]) - 1, read)

    def _alive_before(self) -> list[int]:
        """By layer, the bytes of the tensors that earlier layers or the firmware have left for it or a later one."""
        changes = [0] * (len(self.work) + 2)
        for name, size in self.size.items():
            changes[self.writer.get(name, -1) + 1] += size
            changes[self.last_use[name] + 1] -= size
        return list(accumulate(changes))


def _rows_read(read: RowRead, turns: int) -> tuple[Ints, Ints]:
    """By turn, `[first, stop)`."""
    if read.table:
        first, stop = np.array(read.table, np.int64).T
        return first, stop
    height = read.rows // read.images
    image, turn = np.divmod(np.arange(turns), turns // read.images)
    first, stop = Reach(0, read.stride, read.window, read.before, read.spread).limits(turn, turn + 1)
    return image * height + np.maximum(first, 0), image * height + np.minimum(stop, height)
