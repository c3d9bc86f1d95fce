"""How full each block, or each band of addresses, is over time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.facade import UNSET, Area, Excerpt, Ints, Rectangles, SpaceIndex, runs

Floats = NDArray[np.float64]

_MOST_BANDS, _MOST_COLUMNS = 24, 160


class Band(NamedTuple):
    """A stretch of addresses: one block, several neighbouring blocks, or none."""

    start: int
    stop: int
    blocks: tuple[int, ...] = ()
    is_nested: bool = False  # it then counts only its own tenants and those of the blocks inside it

    def contents(self, space: SpaceIndex, held: Rectangles) -> Rectangles:
        inside = held.where(np.flatnonzero((held.stop > self.start) & (held.start < self.stop)))
        if not self.is_nested or space.blocks is None:
            return inside
        inside = inside.where(inside.buffer < len(space.blocks.of_buffer))
        owner = space.blocks.of_buffer[inside.buffer]
        while (climbs := (owner != self.blocks[0]) & (owner != UNSET)).any():
            owner[climbs] = space.blocks.parent[owner[climbs]]
        return inside.where(owner == self.blocks[0])

    def largest_tenant(self, excerpt: Excerpt, step: int) -> int | None:
        alive = self.contents(excerpt.space, excerpt.rectangles.at(step))
        taken = np.minimum(alive.stop, self.stop) - np.maximum(alive.start, self.start)
        return int(alive.buffer[taken.argmax()]) if taken.max(initial=0) > 0 else None


class Reuse(NamedTuple):
    bands: list[Band]  # by rising address
    edges: Ints  # of the columns, in steps
    fullness: Floats  # bands x columns, from 0 to 1
    sharers: Ints  # in each band, the most buffers that use one and the same byte; neighbours do not count

    @property
    def busy(self) -> Floats:
        """The mean fullness of each band."""
        return np.average(self.fullness, axis=1, weights=np.diff(self.edges))


class _Depth(NamedTuple):
    """How many buffers use each address: `users[i]` from `address[i]` on."""

    address: Ints
    users: Ints

    @classmethod
    def of(cls, space: SpaceIndex, held: Rectangles) -> "_Depth":
        if space.plan.program and space.plan.program.regions:  # the rest of an input is still that input
            held = held.where(np.array(["rest" not in space.kinds[buffer] for buffer in held.buffer], dtype=bool))
        # A buffer with gaps is several rectangles, and counts once.
        starts, stops = np.full(len(space), np.iinfo(np.int64).max), np.zeros(len(space), np.int64)
        np.minimum.at(starts, held.buffer, held.start)
        np.maximum.at(stops, held.buffer, held.stop)
        is_held = starts < stops
        starts, stops = np.sort(starts[is_held]), np.sort(stops[is_held])
        address = np.sort(np.concatenate([[0], starts, stops]))
        return cls(address, np.searchsorted(starts, address, "right") - np.searchsorted(stops, address, "right"))

    def most_in(self, band: Band) -> int:
        first, stop = np.searchsorted(self.address, band.start, "right") - 1, np.searchsorted(self.address, band.stop)
        return int(self.users[first:stop].max(initial=0))


def reuse_of(excerpt: Excerpt, window: Area) -> Reuse:
    """By the blocks of a block strategy; for any other, by even bands of addresses."""
    space, (first, last, _, _) = excerpt.space, window
    edges = np.append(np.arange(first, last, math.ceil((last - first) / _MOST_COLUMNS)), last)
    bands = _block_bands(space, window) or _address_bands(space, window)
    fullness, sharers = np.zeros((len(bands), len(edges) - 1)), np.zeros(len(bands), np.int64)
    held = excerpt.rectangles.where((excerpt.rectangles.upper > first) & (excerpt.rectangles.lower < last))
    everywhere = _Depth.of(space, held)
    for row, band in enumerate(bands):
        inside = band.contents(space, held)
        sharers[row] = (_Depth.of(space, inside) if band.is_nested else everywhere).most_in(band)
        for run in runs(inside, space.label).values():
            share = (np.minimum(run.stop, band.stop) - np.maximum(run.start, band.start)) / (band.stop - band.start)
            area = _area_until(edges, run.lower, share) - _area_until(edges, run.upper, share)
            np.maximum(fullness[row], np.diff(area) / np.diff(edges), out=fullness[row])
    return Reuse(bands, edges, fullness.clip(0, 1), sharers)


def _block_bands(space: SpaceIndex, window: Area) -> list[Band]:
    """The outermost blocks, neighbours joined if they are many. The largest nested blocks fill the rows left over."""
    blocks = space.blocks
    if blocks is None:
        return []
    starts, stops = blocks.offset, blocks.offset + blocks.size
    in_view = (blocks.size > 0) & (stops > window.start) & (starts < window.stop)
    outer, nested = (np.flatnonzero(in_view & is_kind) for is_kind in (blocks.parent == UNSET, blocks.parent != UNSET))
    joined = np.array_split(outer[np.argsort(starts[outer])], min(len(outer), _MOST_BANDS)) if len(outer) else []
    bands = [Band(int(starts[run[0]]), int(stops[run].max()), tuple(run.tolist())) for run in joined]
    largest = nested[np.argsort(-blocks.size[nested], kind="stable")[: (_MOST_BANDS - len(bands)) // 2]]
    bands += [Band(int(starts[block]), int(stops[block]), (block,), is_nested=True) for block in largest.tolist()]
    return sorted(bands, key=lambda band: (band.start, -band.stop))


def _address_bands(space: SpaceIndex, window: Area) -> list[Band]:
    top = max(min(window.stop, space.reused_top), window.start + 1)
    stride = 2 ** max(0, math.ceil(math.log2((top - window.start) / _MOST_BANDS)))
    return [Band(start, min(start + stride, top)) for start in range(window.start // stride * stride, top, stride)]


def _area_until(edges: Ints, since: Ints, share: Floats) -> Floats:
    """For each edge, the sum of `share * (edge - since)` over the entries that begin before it."""
    since = since.clip(edges[0], edges[-1])
    column = np.searchsorted(edges, since)
    rate = np.bincount(column, share, len(edges)).cumsum()
    return rate * (edges - edges[0]) - np.bincount(column, share * (since - edges[0]), len(edges)).cumsum()
