"""Operators that slide a window: convolutions, pools and resizing. Only the outer pieces keep the padding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from onnx import AttributeProto

from engine.formats.onnx.windows import pads_of, windows_of
from engine.ops.reach import Extent, Reach
from engine.ops.shapes import with_length
from engine.ops.window import Slide, Window
from engine.transforms.onnx.routes.site import Site, per_channel
from engine.transforms.routes import Edit, Route, along, in_groups

# Where the scale is a whole number, these place a piece's samples as they do those of the whole.
_EVEN_COORDINATES = ("asymmetric", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
_REPEATING = {("asymmetric", "floor")} | {
    (coordinates, rounding)
    for coordinates in _EVEN_COORDINATES[1:]
    for rounding in ("round_prefer_floor", "round_prefer_ceil")
}
_RESIZE_HALOS = {"nearest": 1, "linear": 1, "cubic": 2}


@dataclass(frozen=True)
class Convolution:
    """Where an operator has its operands. The image is input 0."""

    weights: int = 1
    parameters: tuple[int, ...] = (2,)  # those that may have a value for each output channel
    addends: tuple[int, ...] = ()

    def __call__(self, site: Site, axis: int) -> Route | None:
        if axis == 0:
            route: Route | None = along(0)
        elif axis == 1:
            route = self._channels(site)
        else:
            route = _sliding(site, axis, site.shape(self.weights)[2:])
        return route and route._replace(reaches={**route.reaches, **site.broadcast(axis, self.addends)})

    def _channels(self, site: Site) -> Route:
        """A piece takes its own filters. With groups, it also reads only its own groups of the image."""
        reaches, groups = per_channel(site, (self.weights, *self.parameters)), site.integer("group", 1)
        if groups == 1:
            return Route(reaches)
        made, read = site.result[1] // groups, site.shape(0)[1] // groups
        route = in_groups(1, read, made, lambda extent: Edit({"group": extent.length // made}))
        return route._replace(reaches={**reaches, **route.reaches})

    def work(self, site: Site) -> int:
        return math.prod(site.result) * math.prod(site.shape(self.weights)[1:])


def pool(site: Site, axis: int) -> Route | None:
    if any(site.op.outputs[1:]) or site.integer("channels_last"):  # MaxPool's indices count through the whole tensor
        return None
    if axis < 2:
        return along(axis)
    # ONNX Runtime and the standard disagree on the padding that these get.
    is_unusual = site.integer("ceil_mode") or max(site.integers("dilations", [1])) > 1
    if is_unusual and site.text("auto_pad", "NOTSET") != "NOTSET":
        return None
    return _sliding(site, axis, site.integers("kernel_shape"))


def _sliding(site: Site, axis: int, taps: Sequence[int]) -> Route | None:
    lengths, windows = site.shape(0)[2:], windows_of(site.op, site.shape(0)[2:], taps)
    slides = list(map(Slide, windows, lengths, site.result[2:]))
    window, length, _ = slide = slides[axis - 2]
    if window.before >= window.span or slide.last_start >= length or min(pads_of(windows)) < 0:
        return None  # some window lies wholly in the padding
    # Runtimes differ on where windows start that leave more than one position over.
    is_same = site.text("auto_pad").startswith("SAME")
    if is_same and any(each.overshoot < -1 or each.output != each.window.positions(each.input) for each in slides):
        return None
    return Route({0: window.reach(axis)}, lambda extent: _padded(windows, axis, window.padding_of(extent, length)))


def _padded(windows: Sequence[Window], axis: int, padding: tuple[int, int], **others: object) -> Edit:
    """With another padding along this axis."""
    changed = list(windows)
    changed[axis - 2] = windows[axis - 2]._replace(before=padding[0], after=padding[1])
    return Edit({"auto_pad": None, "pads": pads_of(changed), **others})


def transposed_convolution(site: Site, axis: int) -> Route | None:
    """Its padding crops the output, so each piece is cropped to the extent that is wanted."""
    if site.integers("output_shape") or site.text("auto_pad").startswith("SAME") or axis == 1:
        return None
    if axis == 0:
        return along(0)
    windows = windows_of(site.op, site.result[2:], site.shape(1)[2:])
    window, extra = windows[axis - 2], site.integers("output_padding", [0] * len(windows))
    if window.span < window.stride or extra[axis - 2] > window.after or min(pads_of(windows)) < 0:
        return None  # some outputs would depend on no input
    reach = window.transposed_reach(axis)

    def edit(extent: Extent) -> Edit:
        need = reach.needs(extent, site.shape(0)[axis])
        assert need
        start, stop = window.covers(need)
        cropped = extent.start - start, stop - extent.stop
        return _padded(windows, axis, cropped, output_padding=with_length(extra, axis - 2, 0))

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
        return Edit(constants={} if scales else {3: sizes}, makes=makes, needs={0: need})

    return Route({0: reach}, edit)
