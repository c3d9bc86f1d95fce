"""A filter as calls of kernels/tiles.c, with its weights and its factors laid out for the loops."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.tiles import sizes
from engine.runtimes.compiled.fast.tiles.dsp.convolution import DspConvolution
from engine.runtimes.compiled.fast.tiles.dsp.depthwise import DspDepthwise
from engine.runtimes.compiled.fast.tiles.filters import Filter, Weights, filters_of
from engine.runtimes.compiled.fast.tiles.helium.convolution import HeliumConvolution
from engine.runtimes.compiled.fast.tiles.helium.depthwise import HeliumDepthwise
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Loops, Source
from engine.runtimes.compiled.fast.tiles.portable import PortableConvolution, PortableDepthwise
from engine.runtimes.compiled.fast.tiles.scaling import Line, Scaling, simplified
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, PORTABLE, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine, Scratch, TurnScratch

_LOOPS: Mapping[KernelSet, tuple[type[Loops], type[Loops]]] = {  # plain, and depthwise
    PORTABLE: (PortableConvolution, PortableDepthwise),
    DSP: (DspConvolution, DspDepthwise),
    HELIUM: (HeliumConvolution, HeliumDepthwise),
}
_MOST_FILTERS = 8  # of one transposed convolution; each has code of its own
_WORTH_A_LINE = 16  # results of each channel in a run; with fewer, the search takes longer than it is worth
_FOR_EACH_ROW, _FOR_EACH_CALL = 9, 8  # instructions in tiles.c


class _Run(NamedTuple):
    """Tiles side by side that have the same padding."""

    loops: Loops
    first_pixel: int
    tiles: int


def in_tiles(layer: Layer, kernels: KernelSet) -> FastForm | None:
    filters = filters_of(layer)
    if not 0 < len(filters) <= _MOST_FILTERS or filters[0].weighting.source.is_constant:
        return None
    if kernels is PORTABLE and filters[0].geometry.element > 1:
        return None  # its loops pack bytes
    found = [sizes.chosen(_LOOPS[kernels][each.geometry.is_depthwise], each.geometry) for each in filters]
    widest = [each for each in found if each]
    if len(widest) < len(filters):
        return None
    narrower = (replace(each, pixels=width) for each in widest for width in set(sizes.widths(each)))
    return FastForm(lambda: _calls(layer, filters, widest), max(map(sizes.scratch_bytes, narrower)))


def _calls(layer: Layer, filters: Sequence[Filter], widest: Sequence[Loops]) -> Sequence[Call]:
    first = filters[0]
    settings = {"down": first.down.settings, "count": first.geometry.rows}
    rows = Call(
        "find_rows_" + _suffix(first),
        settings,
        (layer.reads[0], TurnScratch("int32")),
        _FOR_EACH_ROW * (first.geometry.rows + 1),
    )
    calls = [rows]
    for each, loops in zip(filters, widest, strict=True):
        weights = each.weights()
        scalings = _scalings(layer, each, weights)
        if scalings is None:
            return layer.calls
        known = replace(loops, form=scalings.form, least_weight=int(weights.min()))
        calls += _tile_calls(layer, each, known, weights, scalings)
    return calls


def _suffix(source: Filter) -> str:
    return source.weighting.suffix.partition("_")[0]


def _scalings(layer: Layer, source: Filter, weights: Weights) -> Scaling | None:
    """With an entry for each channel of each phase that finishes. None if sums of 32 bits may be too narrow.

    The input's zero point goes into the bias, so padding holds that zero point.
    """
    weighting, by_channel = source.weighting, (0, 2, 3, 4) if source.geometry.parts > 1 else (2, 3, 4)
    above = np.maximum(weights, 0).sum(by_channel, np.int64).ravel()
    below = np.minimum(weights, 0).sum(by_channel, np.int64).ravel()
    limits = np.iinfo(weighting.source.dtype)
    least, greatest = above * limits.min + below * limits.max, above * limits.max + below * limits.min
    if weighting.bias.dtype == "int64" and max(-least.min(), greatest.max()) >= 2**31:
        return None
    assert weighting.bias.values is not None and weighting.factors is not None
    bias = np.resize(weighting.bias.values, len(above)) - weighting.in_zero * (above + below)
    multiplier, shift = np.resize(weighting.factors, (len(above), 2)).astype(np.int64).T
    zero, lowest, highest = (int(weighting.finishing[each]) for each in ("zero", "lowest", "highest"))
    wrapped = bias.astype(weighting.bias.dtype).astype(np.int64)
    scaling = Scaling(wrapped, multiplier, shift, zero, lowest, highest, least, greatest)
    tries_line = layer.output.count >= _WORTH_A_LINE * weights.shape[1]
    return simplified(scaling, tries_line=tries_line) if source.geometry.element == 1 else scaling


def _tile_calls(layer: Layer, source: Filter, widest: Loops, weights: Weights, scaling: Scaling) -> Iterator[Call]:
    geometry, element = source.geometry, source.geometry.element
    window, blocks, slices = geometry.across.window, sizes.block_count(widest), sizes.slice_count(widest)
    chunks, factors = _constants(widest, weights, scaling)
    laid_out = np.concatenate([each.ravel().view(np.int8) for each in chunks])
    slice_bytes = chunks[-1].nbytes if slices * geometry.parts > 1 else chunks[0].nbytes
    for loops, first_pixel, tiles in _runs(widest):
        in_step = loops.pixels * window.stride * geometry.in_channels * element
        last_start = (tiles - 1) * in_step + (geometry.in_channels - loops.depth) * element
        room = geometry.across.length * geometry.in_channels * element - last_start
        gather = loops.gather(Source(_padded(loops, first_pixel), room, source.weighting.source.zero_point))
        first = loops.multiply(is_first=True)
        further = loops.multiply(is_first=False) if slices * geometry.parts > 1 else None
        finish = loops.finish(scaling, source.weighting.bias.dtype)
        first_column = first_pixel * window.stride - window.before
        settings = {
            "count": tiles,
            "in_start": 0 if gather else first_column * geometry.in_channels * element,
            "in_step": in_step,
            "out_start": source.out_start + first_pixel * geometry.out_pitch,
            "groups": geometry.groups,
            "in_group": geometry.in_group,
            "out_group": geometry.out_group,
            "blocks": blocks,
            "slices": slices,
            "is_depthwise": geometry.is_depthwise,
            "parts": geometry.parts,
            "phases": len(weights),
            "phase_rows": source.down.made,
            "first_phase": source.down.window.before if source.down.is_transposed else 0,
            "slice_bytes": slice_bytes,
            "bias_bytes": chunks[0].nbytes - slice_bytes,
            "factor_words": factors[0].size,
            "has_loops_in_c": isinstance(finish, str),
            "tile": _tile_settings(loops, first_column, source, scaling),
        }
        patches = sizes.row_table_bytes(geometry)
        sums = (
            Scratch("int32") if geometry.parts > 1 else TurnScratch("int32", patches + align_up(loops.patch_bytes, 8))
        )
        memory = TurnScratch("int32"), TurnScratch("int32", patches), sums
        constants = laid_out, np.concatenate([each.ravel() for each in factors]).astype(np.int32)
        arguments = layer.reads[0], *constants, *memory, gather, first, further, finish
        count = _instructions(loops, tiles, gather, first, further, finish)
        yield Call(f"convolve_tiles_{_suffix(source)}", settings, arguments, count)


def _tile_settings(loops: Loops, first_column: int, source: Filter, scaling: Scaling) -> dict[str, Any]:
    """Of a `struct tile`."""
    geometry, window = loops.geometry, loops.geometry.across.window
    return {
        "pixels": loops.pixels,
        "channels": loops.channels,
        "depth": loops.depth,
        "out_pitch": geometry.out_pitch,
        "patches": {
            "rows": geometry.rows,
            "taps": loops.column_count if loops.has_strip else window.taps,
            "stride": window.stride,
            "dilation": window.dilation,
            "first_column": first_column,
            "columns": geometry.across.length,
            "in_channels": geometry.in_channels,
            "zero": source.weighting.source.zero_point,
            "count": 1 if loops.has_strip else loops.pixels,
            "products": loops.products,
            "window_step": loops.column_step * geometry.rows,
        },
        "sums": loops.sum_layout._asdict(),
        "zero": scaling.zero,
        "lowest": scaling.lowest,
        "highest": scaling.highest,
        "line_shift": scaling.line.shift if scaling.line else 0,
    }


def _padded(loops: Loops, first_pixel: int) -> Ints:
    columns = loops.columns(first_pixel)
    return np.where((columns < 0) | (columns >= loops.geometry.across.length), PADDING, columns)


def _runs(widest: Loops) -> Iterator[_Run]:
    widths = sizes.widths(widest)
    by_width = {width: replace(widest, pixels=width) for width in set(widths)}
    tiles = [(by_width[width], first) for width, first in zip(widths, accumulate(widths, initial=0), strict=False)]
    for _, alike in groupby(tiles, lambda tile: (tile[0], (_padded(*tile) == PADDING).tobytes())):
        first, *others = alike
        yield _Run(*first, 1 + len(others))


def _constants(loops: Loops, weights: Weights, scaling: Scaling) -> tuple[list[NDArray[Any]], list[Ints]]:
    """The weights of each slice and the factors of each block, in the order in which they are used."""
    geometry, chunks, factors = loops.geometry, [], []
    depth, all_depth = (1, 1) if geometry.is_depthwise else (loops.depth, geometry.in_group)
    for phase, group, block in product(range(len(weights)), range(geometry.groups), range(sizes.block_count(loops))):
        first = group * geometry.out_group + min(block * loops.channels, geometry.out_group - loops.channels)
        is_new = geometry.parts == 1 or not phase
        own = _for_channels(scaling, phase * weights.shape[1] + first, loops.channels) if is_new else None
        factors += [loops.factors(own)] if own else []
        for due in range(0, all_depth, depth):
            start = min(due, all_depth - depth)
            part = weights[phase, first : first + loops.channels, ..., start : start + depth].copy()
            part[..., : due - start] = 0  # the slice before has had these
            chunks.append(loops.laid_out(part, None if due else own))
    return chunks, factors


def _for_channels(scaling: Scaling, first: int, count: int) -> Scaling:
    def cut(record: Any) -> Any:
        return type(record)(*(each[first : first + count] if isinstance(each, np.ndarray) else each for each in record))

    line: Line | None = scaling.line and cut(scaling.line)
    return Scaling(*cut(scaling))._replace(line=line)


def _instructions(loops: Loops, tiles: int, *used: Routine | str | None) -> int:
    """Of an average turn. Assembly is counted, and C is estimated."""
    geometry, slices = loops.geometry, sizes.slice_count(loops)
    if isinstance(used[1], str):
        return round(sizes.instructions(loops, tiles))
    blocks = geometry.groups * sizes.block_count(loops)
    once = blocks / geometry.parts
    in_c = 26 * loops.pixels * loops.channels + 14 * loops.channels
    each = (0 if not loop else _FOR_EACH_CALL + (in_c if isinstance(loop, str) else loop.instructions) for loop in used)
    times = sizes.gathers(loops), once, blocks * slices - once, once
    return round(tiles * sum(cost * count for cost, count in zip(each, times, strict=True)))
