"""How many pixels, channels of the output and channels of the input a tile takes at once."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from engine.base.units import align_up
from engine.runtimes.compiled.fast.tiles.filters import Geometry
from engine.runtimes.compiled.fast.tiles.loops import Loops

MOST_SCRATCH = 1792
_WORTH_SCRATCH = 1.015  # a tile that takes up to this much more time than the quickest is preferred if it is smaller
_TRIES = (1, 2, 4)  # times as many blocks or slices as the least


@lru_cache(maxsize=4096)
def chosen(kind: type[Loops], geometry: Geometry) -> Loops | None:
    """The widest tile. None if not even the smallest fits."""
    fitting = [(instructions(each), each) for each in _candidates(kind, geometry)]
    if not fitting:
        return None
    enough = min(cost for cost, _ in fitting) * _WORTH_SCRATCH
    return min((each for cost, each in fitting if cost <= enough), key=scratch_bytes)


def row_table_bytes(geometry: Geometry) -> int:
    return align_up(4 * geometry.rows, 8)


def scratch_bytes(loops: Loops) -> int:
    """The offsets of the rows, the patches and the sums. Sums that build up over several turns lie elsewhere."""
    sums = loops.sum_bytes if loops.geometry.parts == 1 else 0
    return row_table_bytes(loops.geometry) + align_up(loops.patch_bytes, 8) + sums


def block_count(loops: Loops) -> int:
    """In each group. The last block goes back over the one before it, if they do not come out even."""
    return -(-loops.geometry.out_group // loops.channels)


def slice_count(loops: Loops) -> int:
    """The last goes back likewise, with weights of zero."""
    return 1 if loops.geometry.is_depthwise else -(-loops.geometry.in_group // loops.depth)


def widths(loops: Loops) -> list[int]:
    """Of the tiles of a row."""
    full, rest = divmod(loops.geometry.across.made, loops.pixels)
    if full and rest == 1 < loops.pixels_at_once - 1:  # two pairs are quicker than three and one
        full, rest = full - 1, rest + loops.pixels
    return [loops.pixels] * full + (loops.widths(rest) if rest else [])


def gathers(loops: Loops) -> int:
    """For each tile. The blocks of a group share their patches, if one slice is all."""
    slices = slice_count(loops)
    return loops.geometry.groups * slices * (block_count(loops) if slices > 1 or loops.geometry.is_depthwise else 1)


def instructions(loops: Loops, tiles: int = 0) -> float:
    """Roughly, for one row, or for so many tiles of just this size."""
    geometry, costs = loops.geometry, loops.costs
    pixels = tiles * loops.pixels or geometry.across.made
    tiles = tiles or -(-pixels // loops.pixels)
    blocks, slices = geometry.groups * block_count(loops), slice_count(loops)
    channels = blocks * align_up(loops.channels, loops.channels_at_once)
    gathered = geometry.rows * loops.column_count * loops.depth if loops.patch_bytes else 0
    each_tile = (
        costs.call * (blocks * (slices + 1) + gathers(loops) * (1 + geometry.rows / 3))
        + costs.channel * channels
        + costs.gathered * gathered * gathers(loops)
    )
    return tiles * each_tile + pixels * channels * (
        slices * (costs.product * loops.products + costs.sum) + costs.result
    )


def _candidates(kind: type[Loops], geometry: Geometry) -> Iterator[Loops]:
    def made(pixels: int, channels: int, depth: int) -> Loops:
        return kind(geometry, pixels, channels, channels if geometry.is_depthwise else depth)

    def fits(pixels: int, channels: int, depth: int) -> bool:
        loops = made(pixels, channels, depth)
        return scratch_bytes(loops) <= MOST_SCRATCH and loops.products <= kind.most_products

    outs, ins = geometry.out_group, geometry.in_group
    fewest = outs if geometry.parts > 1 else min(outs, kind.channels_at_once)
    for pixels in _pixel_counts(kind, geometry.across.made):
        for depth in [0] if geometry.is_depthwise else _shares(ins, kind.depth_at_once, partial(fits, pixels, fewest)):
            blocks = _shares(outs, kind.channels_at_once, partial(fits, pixels, depth=depth))
            yield from (made(pixels, channels, depth) for channels in blocks if channels >= fewest)


def _pixel_counts(kind: type[Loops], width: int) -> list[int]:
    unit = kind.pixels_at_once
    even = (align_up(-(-width // tiles), unit) for tiles in (1, 2, 3, 4, 6, 8))
    counts = {min(each, width, kind.most_pixels) for each in (*even, *(unit * each for each in (1, 2, 3, 4, 6, 8, 12)))}
    return sorted({kind.widths(each)[0] for each in counts})


def _shares(total: int, unit: int, fits: Callable[[int], bool]) -> list[int]:
    """A few sizes that fit, and cover the total with little to spare."""
    if fits(total):
        most = total
    else:
        sizes = [*range(1, min(unit, total)), *range(unit, min(total, MOST_SCRATCH), unit)]
        if not (count := bisect_left(sizes, True, key=lambda size: not fits(size))):
            return []
        most = sizes[count - 1]
    least = -(-total // most)
    counts = {least + 1, least + 2, *(least * each for each in _TRIES)}
    return sorted({min(most, align_up(-(-total // count), unit)) for count in counts})
