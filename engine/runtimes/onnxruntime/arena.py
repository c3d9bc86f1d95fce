"""ONNX Runtime's arena ("best fit with coalescing"), and the planner of its memory pattern.

The arena asks the system for slabs of doubling size (its `AllocationRegion`s) and never returns one. Only the pages
that were written to are resident, and chunks are cut from the front, so a slab counts up to the
furthest byte that was ever handed out.
"""

from bisect import bisect, bisect_left, insort

from engine.base.units import align_up

_GRAIN = 256  # of chunks
_FIRST_SLAB = 2**20
_LARGEST_DOUBLING = 2**30
_MOST_WASTE = 2**27  # a chunk is split if it is twice as large as needed, or larger by this much
_BYTES_PER_TABLE_BYTE = 32  # each slab has a table with 8 bytes for every grain
_SLAB_SPACING = 2**72  # between the addresses that this replay gives to slabs; above any size


class Arena:
    def __init__(self) -> None:
        self._next_slab = _FIRST_SLAB
        self._tables = 0
        self._written: list[int] = []  # by slab
        self._free: list[tuple[int, int]] = []  # size and address, in order
        self._free_from: dict[int, int] = {}  # the size of the free chunk that starts at an address
        self._free_until: dict[int, int] = {}  # and of the one that ends there

    @property
    def resident(self) -> int:
        return sum(self._written) + self._tables

    def take(self, needed: int) -> tuple[int, int]:
        """The size and the address of a chunk."""
        needed = align_up(needed, _GRAIN)
        index = bisect_left(self._free, (needed,))
        size, address = self._unlist(*self._free[index]) if index < len(self._free) else self._extend(needed)
        if size >= 2 * needed or size - needed >= _MOST_WASTE:
            self._list(size - needed, address + needed)
            size = needed
        below, offset = divmod(address, _SLAB_SPACING)
        self._written[-below] = max(self._written[-below], offset + needed)
        return size, address

    def release(self, size: int, address: int) -> None:
        if after := self._free_from.get(address + size):
            size += self._unlist(after, address + size)[0]
        if before := self._free_until.get(address):
            size, address = size + before, self._unlist(before, address - before)[1]
        self._list(size, address)

    def _extend(self, needed: int) -> tuple[int, int]:
        """Linux maps each new slab below the last, which decides between free chunks of one size."""
        size = self._next_slab
        while size < needed:
            size *= 2
        self._next_slab = size if size > self._next_slab else min(2 * size, _LARGEST_DOUBLING)
        self._tables += size // _BYTES_PER_TABLE_BYTE
        self._written.append(0)
        return size, -(len(self._written) - 1) * _SLAB_SPACING

    def _list(self, size: int, address: int) -> None:
        insort(self._free, (size, address))
        self._free_from[address] = self._free_until[address + size] = size

    def _unlist(self, size: int, address: int) -> tuple[int, int]:
        del self._free[bisect_left(self._free, (size, address))]
        del self._free_from[address], self._free_until[address + size]
        return size, address


class Pattern:
    """Lays out the tensors of a first run in one block: each in the smallest gap that holds it, or else at the end."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # start and stop, in order

    def take(self, size: int) -> tuple[int, int]:
        """Its start and its stop."""
        gaps = self._gaps
        fitting = [(stop - start, index) for index, (start, stop) in enumerate(gaps) if stop - start >= size]
        if fitting:
            start, stop = gaps.pop(index := min(fitting)[1])
            gaps[index:index] = [(start + size, stop)] if start + size < stop else []
        else:
            start = gaps.pop()[0] if gaps and gaps[-1][1] == self.size else self.size
            self.size = start + size
        return start, start + size

    def release(self, start: int, stop: int) -> None:
        index = bisect(self._gaps, (start, stop))
        if index < len(self._gaps) and self._gaps[index][0] == stop:
            stop = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, stop))
