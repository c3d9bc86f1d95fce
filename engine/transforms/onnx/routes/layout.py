"""Operators that move elements without computing on them."""

import math

from engine.ops.reach import Extent, Reach, concatenated, repeating
from engine.ops.shapes import with_length
from engine.transforms.onnx.routes.site import Site
from engine.transforms.routes import Edit, Route, along, in_groups


def transpose(site: Site, axis: int) -> Route:
    order = site.integers("perm", range(len(site.result))[::-1])
    return along(order[axis] % len(order))


def reshape(site: Site, axis: int) -> Route | None:
    """An axis passes to the one that has equally many elements in front of it, wherever both have a boundary.

    A piece is always made by a Reshape, since a Squeeze without axes would also drop a piece's axis of length 1.
    """
    source, outer = site.shape(0), math.prod(site.result[:axis])
    own = next((at for at, length in enumerate(source) if length > 1 and math.prod(source[:at]) == outer), None)
    if own is None or (common := math.gcd(site.result[axis], source[own])) == 1:
        return None
    read, made = source[own] // common, site.result[axis] // common
    return in_groups(own, read, made, lambda extent: Edit(constants={1: site.piece_shape(axis, extent)}, reshapes=True))


def expand(site: Site, axis: int) -> Route:
    return Route(site.broadcast(axis, [0]), lambda extent: Edit(constants={1: site.piece_shape(axis, extent)}))


def tile(site: Site, axis: int) -> Route | None:
    return along(axis) if site.shape(0)[axis] == site.result[axis] else None


def split(site: Site, axis: int) -> Route | None:
    return None if axis == site.axis(0) else along(axis)


def concat(site: Site, axis: int) -> Route:
    return Route(concatenated(site.shapes, site.axis(1), axis))


def quantised_concat(site: Site, axis: int) -> Route | None:
    """After the output's scale and zero point, each input comes with its own."""
    if axis == site.integer("axis") % len(site.result):
        return None
    return Route({position: Reach(axis) for position in list(site.shapes)[2::3]})


def slice_(site: Site, axis: int) -> Route | None:
    starts, ends, axes, steps = (site.setting(name, at) for at, name in enumerate(("starts", "ends", "axes", ""), 1))
    if starts is None or ends is None or axes is None or steps is None:
        return None
    listed = [each % len(site.result) for each in axes or range(len(starts))]
    if axis not in listed:
        return along(axis)
    index = listed.index(axis)
    step = steps[index] if steps else 1
    if step < 1:
        return None
    first = slice(starts[index], None).indices(site.shape(0)[axis])[0]

    def edit(extent: Extent) -> Edit:
        ends_of_piece = with_length(starts, index, 0), with_length(ends, index, extent.length * step)
        if site.op.input(1):
            # The axes and steps go along, since all four must have one element type.
            return Edit(
                constants=dict(enumerate((*ends_of_piece, tuple(listed), tuple(steps or [1] * len(listed))), 1))
            )
        return Edit({"starts": ends_of_piece[0], "ends": ends_of_piece[1]})

    return Route({0: Reach(axis, step, before=-first)}, edit)


def gather(site: Site, axis: int) -> Route:
    """The axes of the indices take the place of one axis of the data."""
    own, added = site.axis(0), len(site.shape(1))
    if own <= axis < own + added:
        return Route({1: Reach(axis - own)})
    return along(axis if axis < own else axis - added + 1)


def quantised_gather(site: Site, axis: int) -> Route | None:
    own = site.integer("gather_axis") % len(site.shape(0))
    return Route({1: Reach(axis - own)}) if own <= axis < own + len(site.shape(1)) else None


def depth_to_space(site: Site, axis: int) -> Route | None:
    block = site.integer("blocksize", 1)
    if axis < 2:
        return None if axis else along(0)
    return Route({0: repeating(axis, block)}, grain=block)


def space_to_depth(site: Site, axis: int) -> Route | None:
    block = site.integer("blocksize", 1) if axis else 1
    return None if axis == 1 else Route({0: Reach(axis, block, block)})


def pad(site: Site, axis: int) -> Route | None:
    pads, axes, mode = site.setting("pads", 1), site.values(3), site.text("mode", "constant")
    if not pads or axes is None:
        return None
    listed = [each % len(site.result) for each in axes or range(len(site.result))]
    places = [place for place, padded in enumerate(listed * 2) if padded == axis]
    if not any(pads[place] for place in places):
        return along(axis)
    length, (before, after) = site.shape(0)[axis], (pads[place] for place in places)
    if min(before, after) < 0 or mode not in ("constant", "edge", "reflect"):
        return None

    def edit(extent: Extent) -> Edit:
        # A piece takes the whole margin or none of it, and enough of the input to fill it from.
        start, stop = extent.start - before, extent.stop - before
        head, tail = before * (start < 0), after * (stop > length)
        least = 1 + max(head, tail) * (mode == "reflect")
        need = Extent(max(0, min(start, length - least)), min(length, max(stop, least)))
        own = with_length(with_length(pads, places[0], head), places[1], tail)
        changed = Edit(constants={1: own}) if site.op.input(1) else Edit({"pads": own})
        return changed._replace(makes=Extent(need.start + before - head, need.stop + before + tail), needs={0: need})

    return Route({0: Reach(axis, before=before)}, edit)
