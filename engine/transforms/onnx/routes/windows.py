"""Operators that slide a window: convolutions, pools and resizing. Only the outer pieces keep the padding."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from onnx import AttributeProto

from engine.ops.reach import Extent, Reach
from engine.transforms.onnx.routes.site import Edit, Route, Site, broadcast, per_channel, with_length

# Where the scale is a whole number, these place a piece's samples as they do those of the whole.
_EVEN_COORDINATES = ("asymmetric", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
_REPEATING = {("asymmetric", "floor")} | {
    (coordinates, rounding)
    for coordinates in _EVEN_COORDINATES[1:]
    for rounding in ("round_prefer_floor", "round_prefer_ceil")
}
_RESIZE_HALOS = {"nearest": 1, "linear": 1, "cubic": 2}


class _Window(NamedTuple):
    """Each list has an entry for each spatial axis; `pads` has the beginnings and then the ends."""

    sizes: list[int]  # with dilation
    strides: list[int]
    pads: list[int]

    def with_pads(self, index: int, before: int, after: int) -> tuple[int, ...]:
        return with_length(with_length(self.pads, index, before), index + len(self.sizes), after)


@dataclass(frozen=True)
class Convolution:
    """Where an operator has its operands. The image is input 0."""

    weights: int = 1
    parameters: tuple[int, ...] = (2,)  # those that may have a value for each output channel
    addends: tuple[int, ...] = ()

    def __call__(self, site: Site, axis: int) -> Route | None:
        if axis == 0:
            route: Route | None = Route({0: Reach(0)})
        elif axis == 1:
            route = self._channels(site)
        else:
            route = _sliding(site, axis, _window(site, site.shape(self.weights)[2:]))
        return route and route._replace(reaches={**route.reaches, **broadcast(site, axis, self.addends)})

    def _channels(self, site: Site) -> Route:
        """A piece takes its own filters. With groups, it also reads only its own groups of the image."""
        reaches, groups = per_channel(site, (self.weights, *self.parameters)), site.integer("group", 1)
        if groups == 1:
            return Route(reaches)
        made, read = site.result[1] // groups, site.shape(0)[1] // groups

        def edit(extent: Extent) -> Edit:
            need = Extent(extent.start // made * read, extent.stop // made * read)
            return Edit({"group": extent.length // made}, needs={0: need})

        return Route(reaches | {0: Reach(1, read, read)}, edit, made)

    def work(self, site: Site) -> int:
        return math.prod(site.result) * math.prod(site.shape(self.weights)[1:])


def pool(site: Site, axis: int) -> Route | None:
    if any(site.op.outputs[1:]) or site.integer("channels_last"):  # MaxPool's indices count through the whole tensor
        return None
    if axis < 2:
        return Route({0: Reach(axis)})
    # ONNX Runtime and the standard disagree on the padding that these get.
    is_unusual = site.integer("ceil_mode") or max(site.integers("dilations", [1])) > 1
    if is_unusual and site.text("auto_pad", "NOTSET") != "NOTSET":
        return None
    return _sliding(site, axis, _window(site, tuple(site.integers("kernel_shape"))))


def _window(site: Site, kernel: tuple[int, ...]) -> _Window:
    ones, mode = [1] * len(kernel), site.text("auto_pad", "NOTSET")
    sizes = [(size - 1) * step + 1 for size, step in zip(kernel, site.integers("dilations", ones), strict=True)]
    strides = site.integers("strides", ones)
    if not mode.startswith("SAME"):
        none = [0] * 2 * len(kernel)
        return _Window(sizes, strides, none if mode == "VALID" else site.integers("pads", none))
    lengths = zip(site.result[2:], strides, sizes, site.shape(0)[2:], strict=True)
    totals = [(made - 1) * stride + size - read for made, stride, size, read in lengths]
    totals = [0 if total == -1 else total for total in totals]  # below that, runtimes differ on where windows start
    heads = [(total + (mode == "SAME_LOWER")) // 2 for total in totals]
    return _Window(sizes, strides, heads + [total - head for total, head in zip(totals, heads, strict=True)])


def _sliding(site: Site, axis: int, window: _Window) -> Route | None:
    index, length = axis - 2, site.shape(0)[axis]
    size, stride, (before, after) = window.sizes[index], window.strides[index], window.pads[index :: len(window.sizes)]
    is_in_padding = before >= size or (site.result[axis] - 1) * stride - before >= length
    if is_in_padding or min(window.pads) < 0:
        return None

    def edit(extent: Extent) -> Edit:
        start, stop = extent.start * stride - before, (extent.stop - 1) * stride - before + size
        pads = window.with_pads(index, max(0, -start), min(after, max(0, stop - length)))
        return Edit({"auto_pad": None, "pads": pads})

    return Route({0: Reach(axis, stride, size, before)}, edit)


def transposed_convolution(site: Site, axis: int) -> Route | None:
    """Its padding crops the output, so each piece is cropped to the extent that is wanted."""
    if site.integers("output_shape") or site.text("auto_pad", "NOTSET").startswith("SAME") or axis == 1:
        return None
    if axis == 0:
        return Route({0: Reach(0)})
    window, index = _window(site, site.shape(1)[2:]), axis - 2
    size, stride, (before, after) = window.sizes[index], window.strides[index], window.pads[index :: len(window.sizes)]
    extra = site.integers("output_padding", [0] * len(window.sizes))
    if size < stride or extra[index] > after or min(window.pads) < 0:  # some outputs would depend on no input
        return None
    reach = Reach(axis, 1, size, size - 1 - before, stride)

    def edit(extent: Extent) -> Edit:
        need = reach.needs(extent, site.shape(0)[axis])
        assert need
        start, stop = need.start * stride - before, (need.stop - 1) * stride - before + size
        pads = window.with_pads(index, extent.start - start, stop - extent.stop)
        return Edit({"auto_pad": None, "pads": pads, "output_padding": with_length(extra, index, 0)})

    return Route({0: reach}, edit)


def transposed_work(site: Site) -> int:
    return math.prod(site.shape(0)) * math.prod(site.shape(1)[1:])


def resize(site: Site, axis: int) -> Route | None:
    """Only by a whole factor. Samples beside a cut are wrong, so a piece makes more than is wanted."""
    length, is_old = site.shape(0)[axis], site.op.version < 11 or site.op.type == "Upsample"
    factor, rest = divmod(site.result[axis], length)
    listed = [each % len(site.result) for each in site.integers("axes", range(len(site.result)))]
    scales = site.op.attribute("scales", AttributeProto.FLOATS) or site.values(1 if is_old else 2)
    coordinates = "asymmetric" if is_old else site.text("coordinate_transformation_mode", "half_pixel")
    is_stretched = site.text("keep_aspect_ratio_policy", "stretch") == "stretch" and not site.integer("antialias")
    if rest or scales is None or not is_stretched or coordinates not in _EVEN_COORDINATES:
        return None
    if scales and axis in listed and scales[listed.index(axis)] != factor:
        return None
    mode, rounding = (
        site.text("mode", "nearest"),
        "floor" if is_old else site.text("nearest_mode", "round_prefer_floor"),
    )
    repeats = mode == "nearest" and (coordinates, rounding) in _REPEATING
    if mode not in _RESIZE_HALOS or (factor == 1 and not repeats and axis > 1):
        return None
    halo = 0 if repeats or factor == 1 else _RESIZE_HALOS[mode]
    reach = Reach(axis, 1, (2 * halo + 1) * factor, (halo + 1) * factor - 1, factor)

    def edit(extent: Extent) -> Edit:
        need = reach.needs(extent, length)
        assert need
        makes = Extent(need.start * factor, need.stop * factor)
        sizes = tuple(site.piece_shape(axis, makes)[each] for each in listed)
        return Edit(operands={} if scales else {3: sizes}, makes=makes, needs={0: need})

    return Route({0: reach}, edit)
