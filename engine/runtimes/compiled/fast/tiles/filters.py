"""Every operator that sums values times weights, described as a convolution."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.ops.window import Window
from engine.runtimes.compiled.layer import Layer
from engine.runtimes.compiled.layers.images import Axis, axes_of, is_sequence
from engine.runtimes.compiled.layers.weighted import Weighting, weighting_for

Weights = NDArray[np.int8]
_FEWEST_JOINED, _MOST_JOINED_BYTES = 3, 800


class Geometry(NamedTuple):
    """All that the sizes of tiles depend on."""

    element: int  # bytes of a value
    rows: int  # of the filter
    has_padded_rows: bool
    across: Axis
    groups: int
    in_group: int  # channels of the input in each group
    out_group: int
    out_pitch: int  # elements from one pixel of the output to the next
    is_depthwise: bool = False  # then it has one group, and each channel of the output reads only its own
    parts: int = 1  # turns over which the sums of one row build up
    joined_rows: int = 0  # of a filter that takes them as the channels of one pixel

    @property
    def in_channels(self) -> int:
        return self.groups * self.in_group

    @property
    def taps(self) -> int:
        """Across."""
        return self.across.window.taps


class Filter(NamedTuple):
    geometry: Geometry
    down: Axis
    weighting: Weighting
    # By phase, channel of the output, row, column and channel of the input. Turns go round the phases.
    weights: Callable[[], Weights]
    out_start: int = 0  # the element of a row at which its first pixel lies


def filters_of(layer: Layer) -> list[Filter]:
    """Together they make each row. There are none for floats, or for weights that are known only when it runs."""
    weighting = weighting_for(layer.operator)
    weights, bias = weighting.weights, weighting.bias
    if weights.dtype != "int8" or weights.zero_point or not (weights.is_constant and bias.is_constant):
        return []
    assert weights.values is not None
    if layer.operator.kind == "FULLY_CONNECTED":
        return [_dense(layer, weighting, weights.values)]
    image, kind = weighting.source, layer.operator.kind
    down, across = axes_of(layer.operator, image, bias.count, is_transposed=kind == "TRANSPOSE_CONV")
    values = weights.values.swapaxes(0, 3) if kind == "DEPTHWISE_CONV_2D" else weights.values
    values = values.swapaxes(1, 2) if is_sequence(image, layer.output) else values
    channels, rows, _, in_group = values.shape
    groups, is_padded = image.shape[3] // in_group, bool(down.window.before or down.window.after)
    geometry = Geometry(
        image.size // image.count, rows, is_padded, across, groups, in_group, channels // groups, channels
    )
    if kind == "TRANSPOSE_CONV":
        starts = range(min(across.window.stride, across.made))
        return [_transposed(Filter(geometry, down, weighting, lambda: values[None], start)) for start in starts]
    if groups == channels > 1 and in_group == 1:
        geometry = geometry._replace(groups=1, in_group=channels, out_group=channels, is_depthwise=True)
    elif groups == 1 and _is_worth_joining(geometry, down):
        values = values.reshape(channels, 1, 1, -1)
        geometry = Geometry(geometry.element, 1, False, Axis(Window(1), 1, 1), 1, values.shape[3], channels, channels)
        geometry = geometry._replace(joined_rows=rows)
    return [Filter(geometry, down, weighting, lambda: values[None])]


def _is_worth_joining(geometry: Geometry, down: Axis) -> bool:
    """A filter that covers short rows whole, as in a sequence, reads one run of bytes unless a ring wraps."""
    across = geometry.across
    is_whole = (
        across.made == 1 and across.window.span == across.window.taps == across.length and not across.window.before
    )
    size = geometry.rows * across.length * geometry.in_channels * geometry.element
    return is_whole and down.window.dilation == 1 and geometry.rows >= _FEWEST_JOINED and size <= _MOST_JOINED_BYTES


def _dense(layer: Layer, weighting: Weighting, values: Weights) -> Filter:
    """Its vectors are the pixels of a 1x1 convolution."""
    units, depth = values.shape
    source, parts, turns = weighting.source, layer.turns_per_row, layer.work.turns
    vectors = layer.output.count // (layer.rows * units)
    across, element = Axis(Window(1), vectors, vectors), source.size // source.count
    geometry = Geometry(element, 1, False, across, 1, depth // parts, units, units, parts=parts)
    by_part = values.reshape(units, parts, 1, 1, -1).swapaxes(0, 1)
    return Filter(geometry, Axis(Window(1), turns, turns), weighting, lambda: by_part)


def _transposed(whole: Filter) -> Filter:
    """Outputs that lie a stride apart share their taps, and so are a plain convolution with those.

    `whole.out_start` is the first of these columns. Each row of the output has its taps too, and is a phase.
    """
    geometry, column = whole.geometry, whole.out_start
    across, stride, row_stride = geometry.across, geometry.across.window.stride, whole.down.window.stride
    last_position, first_tap = divmod(column + across.window.before, stride)
    taps = np.arange(first_tap, max(geometry.taps, first_tap + 1), stride)[::-1]
    rows = -(-geometry.rows // row_stride)
    own = Axis(
        Window(len(taps), before=len(taps) - 1 - last_position), across.length, len(range(column, across.made, stride))
    )

    def weights() -> Weights:
        room: Any = ((0, 0), (0, rows * row_stride - whole.geometry.rows), (0, stride), (0, 0))
        values = np.pad(whole.weights()[0], room)[:, :, taps]
        return np.stack([values[:, phase::row_stride][:, ::-1] for phase in range(row_stride)])

    geometry = geometry._replace(rows=rows, has_padded_rows=True, across=own, out_pitch=stride * geometry.out_pitch)
    return Filter(geometry, whole.down, whole.weighting, weights, column * geometry.out_group)
