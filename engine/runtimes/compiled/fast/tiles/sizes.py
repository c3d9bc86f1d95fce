"""How many pixels, channels of the output and channels of the input a tile takes at once."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from engine.base.units import align_up
from engine.runtimes.compiled.fast.tiles.filters import Geometry
from engine.runtimes.compiled.fast.tiles.loops import Loops

_WORTH_SCRATCH = 1.01  # a tile that takes up to this much more time than the quickest is preferred if it is smaller
_LARGEST_SHARE = 2048
_TRIES = (1, 2, 4)  # times as many blocks or slices as the least


@lru_cache(maxsize=4096)
def chosen(kind: type[Loops], geometry: Geometry, most_scratch: int) -> Loops | None:
    """The tile that a row is made of, but for its end. None if not even the smallest fits."""
    costs: list[tuple[float, int, Loops]] = []
    for loops in _candidates(kind, geometry, most_scratch):
        widths = loops.widths
        size = scratch_bytes(loops if max(widths) == loops.pixels else replace(loops, pixels=max(widths)))
        if size <= most_scratch:
            costs.append((_instructions(loops, widths), size, loops))
    if not costs:
        return None
    enough = min(cost for cost, _, _ in costs) * _WORTH_SCRATCH
    return min((each for each in costs if each[0] <= enough), key=lambda each: each[1])[2]


def row_bytes(geometry: Geometry) -> int:
    """For the offsets of the filter's rows, and for a copy of those that are joined."""
    joined = geometry.in_channels * geometry.element if geometry.joined_rows else 0
    return align_up(4 * geometry.rows, 8) + align_up(joined, 8)


def scratch_bytes(loops: Loops) -> int:
    """For the rows, the patches and the sums. Sums that build up over several turns lie elsewhere."""
    sums = loops.sum_bytes if loops.geometry.parts == 1 else 0
    return row_bytes(loops.geometry) + align_up(loops.patch_bytes, 8) + sums


def block_count(loops: Loops) -> int:
    """In each group. The last block goes back over the one before it, if they do not come out even."""
    return -(-loops.geometry.out_group // loops.channels)


def slice_count(loops: Loops) -> int:
    """The last goes back likewise, with weights of zero."""
    return 1 if loops.geometry.is_depthwise else -(-loops.geometry.in_group // loops.depth)


def gathers(loops: Loops) -> int:
    """For each tile. The blocks of a group share their patches, if one slice is all."""
    slices = slice_count(loops)
    return loops.geometry.groups * slices * (block_count(loops) if slices > 1 or loops.geometry.is_depthwise else 1)


def _instructions(loops: Loops, widths: list[int]) -> float:
    """Roughly, for one row."""
    geometry, costs = loops.geometry, loops.costs
    blocks, slices = geometry.groups * block_count(loops), slice_count(loops)
    channels = blocks * align_up(loops.channels, loops.channels_at_once)
    columns = geometry.across.made * loops.column_step + len(widths) * (geometry.taps - loops.column_step)
    gathering = (
        costs.call * len(widths) * (1 + geometry.rows / 4) + costs.gathered * geometry.rows * columns * loops.depth
    )
    # A set that is not full costs more for each of its pixels.
    pixels = sum(each + (each % loops.pixels_at_once > 0) * costs.odd_set for each in widths)
    each_pixel = slices * (blocks * costs.pixel + channels * (costs.product * loops.products + costs.sum))
    return (
        (gathers(loops) * gathering if loops.patch_bytes else 0)
        + len(widths) * (costs.call * blocks * (slices + 1) + costs.channel * channels)
        + pixels * (each_pixel + channels * costs.result)
    )


def _candidates(kind: type[Loops], geometry: Geometry, most_scratch: int) -> Iterator[Loops]:
    def made(pixels: int, channels: int, depth: int) -> Loops:
        return kind(geometry, pixels, channels, channels if geometry.is_depthwise else depth)

    def fits(pixels: int, channels: int, depth: int) -> bool:
        loops = made(pixels, channels, depth)
        return scratch_bytes(loops) <= most_scratch and loops.products <= kind.most_products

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
    return sorted({kind.split(each)[0] for each in counts})


def _shares(total: int, unit: int, fits: Callable[[int], bool]) -> list[int]:
    """A few sizes that fit, and cover the total with little to spare."""
    if fits(total):
        most = total
    else:
        sizes = [*range(1, min(unit, total)), *range(unit, min(total, _LARGEST_SHARE), unit)]
        if not (count := bisect_left(sizes, True, key=lambda size: not fits(size))):
            return []
        most = sizes[count - 1]
    least = -(-total // most)
    counts = {least + 1, least + 2, *(least * each for each in _TRIES)}
    return sorted({min(most, align_up(-(-total // count), unit)) for count in counts})
