"""Operators that work on each element alone, or along some axes and on the others alone."""

from engine.ops.reach import Extent, Reach, reduced
from engine.transforms.onnx.routes.site import Site, per_channel
from engine.transforms.routes import Edit, Route, along


def elementwise(site: Site, axis: int) -> Route:
    return Route(site.broadcast(axis, site.shapes))


def quantisation(site: Site, axis: int) -> Route | None:
    """The scale and zero point hold for the tensor, for each position of one axis, or for blocks along it."""
    is_along = axis == site.axis(1)
    if site.integer("block_size"):
        return None if is_along else elementwise(site, axis)
    return Route({0: Reach(axis)} | (per_channel(site, (1, 2)) if is_along else {}))


def batch_normalisation(site: Site, axis: int) -> Route | None:
    if any(site.op.outputs[1:]) or site.integer("training_mode") or not site.integer("spatial", 1):
        return None
    return Route({0: Reach(axis)} | (per_channel(site, (1, 2, 3, 4)) if axis == 1 else {}))


def per_image_and_channel(site: Site, axis: int) -> Route | None:
    """InstanceNormalization and the global pools."""
    return None if axis > 1 else Route({0: Reach(axis)} | (per_channel(site, list(site.shapes)[1:]) if axis else {}))


def quantised_global_pool(site: Site, axis: int) -> Route | None:
    channels = len(site.result) - 1 if site.integer("channels_last") else 1
    return along(axis) if axis in (0, channels) else None


def per_image(site: Site, axis: int) -> Route | None:
    return None if axis else along(0)


def across_channels(site: Site, axis: int) -> Route | None:
    return None if axis == 1 else along(axis)


def layer_normalisation(site: Site, axis: int) -> Route | None:
    return elementwise(site, axis) if axis < site.axis(-1) else None


def along_one_axis(site: Site, axis: int) -> Route | None:
    """LpNormalization and TopK."""
    return None if axis == site.axis(-1) else along(axis)


def softmax(site: Site, axis: int) -> Route | None:
    """Before operator set 13, it works on all the axes from `axis` on. QLinearSoftmax names the set that it follows."""
    if site.integer("opset", site.op.version) >= 13:
        return along_one_axis(site, axis)
    return along(axis) if axis < site.axis(-1 if site.op.domain else 1) else None


def cumulative(site: Site, axis: int) -> Route | None:
    summed = site.values(1)
    return along(axis) if summed and summed[0] % len(site.result) != axis else None


def reduction(site: Site, axis: int) -> Route | None:
    axes = [site.axis(0)] if site.op.type in ("ArgMax", "ArgMin") else site.setting("axes", 1)
    reach = reduced(site.shape(0), axes, site.result, axis) if axes else None
    return reach and Route({0: reach})


def triangle(site: Site, axis: int) -> Route | None:
    """The diagonal of a piece lies as far from its corner as the piece from the corner of the whole."""
    sign = {1: -1, 2: 1}.get(len(site.result) - axis, 0)
    diagonal = site.values(1)
    if diagonal is None:
        return None

    def edit(extent: Extent) -> Edit:
        return Edit(constants={1: sum(diagonal) + sign * extent.start})

    return Route({0: Reach(axis)}, edit)
