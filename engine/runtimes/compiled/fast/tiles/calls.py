"""A filter as calls of kernels/tiles.c."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import Unrolling
from engine.runtimes.compiled.fast.tiles import sizes
from engine.runtimes.compiled.fast.tiles.constants import Constants, constants_of
from engine.runtimes.compiled.fast.tiles.dsp.convolution import DspConvolution
from engine.runtimes.compiled.fast.tiles.dsp.depthwise import DspDepthwise
from engine.runtimes.compiled.fast.tiles.filters import Filter, Geometry, filters_of
from engine.runtimes.compiled.fast.tiles.helium.convolution import HeliumConvolution
from engine.runtimes.compiled.fast.tiles.helium.depthwise import HeliumDepthwise
from engine.runtimes.compiled.fast.tiles.loops import PADDING, InC, Loop, Loops, Source
from engine.runtimes.compiled.fast.tiles.portable import PortableDepthwise, PortablePairs, PortableSingles
from engine.runtimes.compiled.fast.tiles.scaling import Scaling, scaling_of
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, PORTABLE, KernelSet
from engine.runtimes.compiled.layer import SUFFIXES, Call, FastForm, Layer, Scratch, TurnScratch

# The first that can make a filter is taken. A core with Helium has the DSP extension too.
_LOOPS: Mapping[KernelSet, tuple[type[Loops], ...]] = {
    PORTABLE: (PortablePairs, PortableSingles, PortableDepthwise),
    DSP: (DspConvolution, DspDepthwise),
    HELIUM: (HeliumConvolution, HeliumDepthwise, DspDepthwise),
}
_SHORT = Unrolling(12)
_MOST_FILTERS = 8  # of one transposed convolution; each has code of its own
_WORTH_A_LINE = 16  # results of each channel in a run; with fewer, the search takes longer than it is worth
_FOR_EACH_CALL = 8  # instructions in tiles.c


class _Run(NamedTuple):
    """Tiles side by side that have the same padding."""

    loops: Loops
    first_pixel: int
    tiles: int


def in_tiles(layer: Layer, kernels: KernelSet, most_scratch: int) -> FastForm | None:
    filters = filters_of(layer)
    if not 0 < len(filters) <= _MOST_FILTERS or filters[0].weighting.source.is_constant:
        return None
    widest = [loops for each in filters if (loops := _widest(each.geometry, kernels, most_scratch))]
    if len(widest) < len(filters):
        return None
    tiles = (replace(each, pixels=width) for each in widest for width in set(each.widths))
    kept_sums = widest[0].sum_bytes if filters[0].geometry.parts > 1 else 0
    calls = partial(_calls, layer, filters, widest)
    short = partial(calls, _SHORT) if kernels.condition else None
    return FastForm(partial(calls, Unrolling()), max(map(sizes.scratch_bytes, tiles)), kept_sums, short)


def _widest(geometry: Geometry, kernels: KernelSet, most_scratch: int) -> Loops | None:
    found = (sizes.chosen(kind, geometry, most_scratch) for kind in _LOOPS[kernels] if kind.takes(geometry))
    return next(filter(None, found), None)


def _calls(layer: Layer, filters: Sequence[Filter], widest: Sequence[Loops], unrolling: Unrolling) -> Sequence[Call]:
    calls = [_finding_rows(layer, filters[0])]
    for source, loops in zip(filters, widest, strict=True):
        weights = source.weights()
        tries_line = loops.fits_lines and layer.output.count >= _WORTH_A_LINE * weights.shape[1]
        scaling = scaling_of(source, weights, tries_line=tries_line)
        if scaling is None:
            return layer.calls
        known = replace(loops, form=scaling.form, least_weight=int(weights.min()), unrolling=unrolling)
        constants = constants_of(known, weights, scaling)
        calls += (_run_call(layer, source, run, constants, scaling, len(weights)) for run in _runs(known))
    return calls


def _finding_rows(layer: Layer, source: Filter) -> Call:
    geometry, read = source.geometry, layer.reads[0]
    settings = {
        "down": source.down.settings,
        "count": geometry.joined_rows or geometry.rows,
        "zero": source.weighting.source.zero_point,
    }
    kernel = f"{'join' if geometry.joined_rows else 'find'}_rows_{SUFFIXES[layer.output.dtype]}"
    return Call(kernel, settings, (read, TurnScratch("int32")))


def _run_call(layer: Layer, source: Filter, run: _Run, constants: Constants, scaling: Scaling, phases: int) -> Call:
    loops, geometry = run.loops, source.geometry
    window, pixel_bytes = geometry.across.window, geometry.in_channels * geometry.element
    first_column, in_step = run.first_pixel * window.stride - window.before, loops.pixels * window.stride * pixel_bytes
    last_start = (run.tiles - 1) * in_step + pixel_bytes - loops.depth * geometry.element
    room, zero = geometry.across.length * pixel_bytes - last_start, source.weighting.source.zero_point
    gather = loops.gather(Source(_padded(loops, run.first_pixel), room, zero))
    further = loops.multiply(is_first=False) if sizes.slice_count(loops) * geometry.parts > 1 else None
    used = gather, loops.multiply(is_first=True), further, loops.finish(scaling)
    settings = {
        "count": run.tiles,
        "in_start": 0 if gather else first_column * pixel_bytes,
        "in_step": in_step,
        "out_start": source.out_start + run.first_pixel * geometry.out_pitch,
        "groups": geometry.groups,
        "in_group": geometry.in_group,
        "out_group": geometry.out_group,
        "blocks": sizes.block_count(loops),
        "slices": sizes.slice_count(loops),
        "is_depthwise": geometry.is_depthwise,
        "has_joined_rows": bool(geometry.joined_rows),
        "parts": geometry.parts,
        "phases": phases,
        "phase_rows": source.down.made,
        "first_phase": source.down.window.before if source.down.is_transposed else 0,
        "slice_bytes": constants.slice_bytes,
        "bias_bytes": constants.bias_bytes,
        "factor_words": constants.factor_words,
        "has_loops_in_c": any(isinstance(each, InC) for each in used),
        "tile": _tile_settings(loops, first_column, zero, scaling),
    }
    patches = sizes.row_bytes(geometry)
    sums = Scratch("int32") if geometry.parts > 1 else TurnScratch("int32", patches + align_up(loops.patch_bytes, 8))
    memory = TurnScratch("int32"), TurnScratch("int32", patches), sums
    named = (each.name if isinstance(each, InC) else each for each in used)
    arguments = layer.reads[0], constants.weights, constants.factors, *memory, *named
    return Call(f"convolve_tiles_{SUFFIXES[layer.output.dtype]}", settings, arguments, _instructions(run, used))


def _tile_settings(loops: Loops, first_column: int, in_zero: int, scaling: Scaling) -> dict[str, Any]:
    """Of a `struct tile`."""
    geometry, window = loops.geometry, loops.geometry.across.window
    patches = {
        "count": 1 if loops.has_strip else loops.pixels,
        "rows": geometry.rows,
        "taps": loops.column_count if loops.has_strip else window.taps,
        "first_column": first_column,
        "stride": window.stride,
        "dilation": window.dilation,
        "columns": geometry.across.length,
        "in_channels": geometry.in_channels,
        "zero": in_zero,
        "products": loops.products,
        "tap_step": loops.patch_steps[0],
        "window_step": loops.patch_steps[1],
    }
    return {
        "pixels": loops.pixels,
        "channels": loops.channels,
        "depth": loops.depth,
        "out_pitch": geometry.out_pitch,
        "patches": patches,
        "sums": loops.sum_layout._asdict(),
        "zero": scaling.zero,
        "lowest": scaling.lowest,
        "highest": scaling.highest,
    }


def _padded(loops: Loops, first_pixel: int) -> Ints:
    columns = loops.columns(first_pixel)
    return np.where((columns < 0) | (columns >= loops.geometry.across.length), PADDING, columns)


def _runs(widest: Loops) -> Iterator[_Run]:
    widths = widest.widths
    by_width = {width: replace(widest, pixels=width) for width in set(widths)}
    tiles = [(by_width[width], first) for width, first in zip(widths, accumulate(widths, initial=0), strict=False)]
    for _, alike in groupby(tiles, lambda tile: (tile[0].pixels, (_padded(*tile) == PADDING).tobytes())):
        first, *others = alike
        yield _Run(*first, 1 + len(others))


def _instructions(run: _Run, used: Sequence[Loop | None]) -> int:
    """Of an average turn."""
    loops = run.loops
    blocks = loops.geometry.groups * sizes.block_count(loops)
    begun = blocks / loops.geometry.parts
    times = sizes.gathers(loops), begun, blocks * sizes.slice_count(loops) - begun, begun
    costs = (count * (_FOR_EACH_CALL + loop.instructions) for loop, count in zip(used, times, strict=True) if loop)
    return round(run.tiles * sum(costs))
