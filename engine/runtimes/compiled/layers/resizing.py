"""Resizing images. The kernels and the plan take the rows that are read from the same tables."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.limits import MAX_TURNS
from engine.ops.operator import Operand, Operator
from engine.ops.quantization import rounded
from engine.runtimes.compiled.layer import SUFFIXES, Builder, Call, Layer, Read, connected, constant, require
from engine.runtimes.compiled.layers.checks import require_one_type, require_shape
from engine.runtimes.compiled.layers.images import is_sequence, require_images
from engine.runtimes.compiled.layers.weighted import SUM_TYPES

_ONE = 1024  # in the positions between the pixels of a quantised image


class _Stretch(NamedTuple):
    """One axis, from `length` pixels to `made`."""

    length: int
    made: int
    aligns_corners: bool
    has_half_pixels: bool

    @property
    def ratio(self) -> tuple[int, int]:
        return (self.length - 1, self.made - 1) if self.aligns_corners and self.made > 1 else (self.length, self.made)

    def centres(self) -> NDArray[np.float32]:
        """Of the output's pixels, on the input. They are float32, as the reference's are."""
        indices = np.arange(self.made, dtype=np.float32) + np.float32(0.5 if self.has_half_pixels else 0)
        return indices * (np.float32(self.ratio[0]) / np.float32(self.ratio[1]))


class _Sources(NamedTuple):
    """For each pixel of the output along one axis."""

    first: NDArray[np.int32]
    shares: NDArray[Any]  # of the pixel after it, which is not read where this is 0


def nearest_neighbor(operator: Operator) -> list[Layer]:
    image = connected(operator, 0)
    require_one_type(image, operator.output, "int8", "uint8", "int16", "int32", "float32")
    down, across = map(_nearest, _stretches(operator, image))
    return _layers(operator, f"resize_nearest_{SUFFIXES[image.dtype]}", down, (down.first, across.first))


def bilinear(operator: Operator) -> list[Layer]:
    image = connected(operator, 0)
    require_one_type(image, operator.output, *SUM_TYPES)
    down, across = (_between(stretch, image.dtype) for stretch in _stretches(operator, image))
    kernel = f"resize_bilinear_{SUFFIXES[image.dtype]}_{SUFFIXES[SUM_TYPES[image.dtype]]}"
    return _layers(operator, kernel, down, (down.first, across.first, down.shares, across.shares))


def _stretches(operator: Operator, image: Operand) -> list[_Stretch]:
    """Down the rows and across them, where a sequence is cut by time."""
    output, options = operator.output, operator.options
    require_images(image, output)
    require_shape(output, (image.shape[0], *constant(operator, 1, "size").ravel().tolist(), image.shape[3]))
    require(output.shape[0] * max(output.shape[1:3]) <= MAX_TURNS, "its output is too large")
    flags = bool(options.get("align_corners")), bool(options.get("half_pixel_centers"))
    axes = (2, 1) if is_sequence(image, output) else (1, 2)
    return [_Stretch(image.shape[axis], output.shape[axis], *flags) for axis in axes]


def _nearest(stretch: _Stretch) -> _Sources:
    positions = rounded(stretch.centres()) if stretch.aligns_corners else np.floor(stretch.centres(), dtype=np.float64)
    return _Sources(np.minimum(positions, stretch.length - 1).astype(np.int32), np.zeros(stretch.made))


def _between(stretch: _Stretch, dtype: str) -> _Sources:
    require(
        not (stretch.aligns_corners and stretch.has_half_pixels), "it has both align_corners and half_pixel_centers"
    )
    if dtype == "float32":
        positions = stretch.centres() - np.float32(0.5 if stretch.has_half_pixels else 0)
        first, shares = np.divmod(np.maximum(positions, 0), 1)
    else:
        step = (_ONE * stretch.ratio[0] + stretch.ratio[1] // 2) // stretch.ratio[1]
        steps = np.arange(stretch.made) * step + (step // 2 - _ONE // 2 if stretch.has_half_pixels else 0)
        first, shares = np.divmod(np.maximum(steps, 0), _ONE)
    cause = f"from {stretch.length:,} pixels to {stretch.made:,}, TFLite Micro's rounding leads past the image's edge"
    require(first[-1] < stretch.length, cause)
    shares[first == stretch.length - 1] = 0
    return _Sources(first.astype(np.int32), shares.astype(dtype if dtype == "float32" else "int32"))


def _layers(operator: Operator, kernel: str, down: _Sources, tables: tuple[NDArray[Any], ...]) -> list[Layer]:
    image, output = connected(operator, 0), operator.output
    batch, height, channels = image.shape[0], len(down.first), image.shape[3]
    in_height = image.shape[2 if is_sequence(image, output) else 1]
    tops = np.arange(batch)[:, None] * in_height + down.first
    stops = tops + 1 + (down.shares != 0)
    read = Read(image, batch * in_height, table=list(zip(tops.ravel().tolist(), stops.ravel().tolist(), strict=True)))
    width = output.count // (batch * height * channels)
    settings = {"in_height": in_height, "height": height, "width": width, "channels": channels}
    settings["whole_share"] = 1 if image.dtype == "float32" else _ONE
    return [Layer(operator, output, batch * height, (Call(kernel, settings, (read, *tables, None)),))]


BUILDERS: dict[str, Builder] = {"RESIZE_NEAREST_NEIGHBOR": nearest_neighbor, "RESIZE_BILINEAR": bilinear}
