"""For each TensorFlow Lite operator, the axes along which it can be cut without changing a bit of its results."""

from collections.abc import Callable, Iterable, Mapping
from math import prod

from engine.ops import kinds
from engine.ops.operator import Operand, Operator
from engine.ops.padding import paddings_of
from engine.ops.reach import Extent, Reach, broadcast, concatenated, reduced
from engine.ops.shapes import broadcasts_to, with_length
from engine.transforms.routes import Edit, Route, along
from engine.transforms.tflite import windows

_COPYABLE_DTYPES = ("float32", "int8", "int16", "int32")  # by all of SLICE, PAD and CONCATENATION
_MOST_DIMENSIONS = 4  # of PAD in CMSIS-NN


def route_of(operator: Operator, axis: int, style: int = windows.PAD_ALWAYS) -> Route | None:
    """None for an operator that is not understood, or an axis that it cannot be cut along."""
    if operator.is_custom or operator.intermediates or not operator.input(0):
        return None
    if not all(map(_can_be_copied, operator.outputs)):
        return None
    if operator.windows:
        route = windows.windowed(operator, axis, style)
    else:
        route = _RULES[operator.kind](operator, axis) if operator.kind in _RULES else None
    if route is None:
        return None
    cut = {position: operand for position in route.reaches if (operand := operator.input(position))}
    reaches = {position: route.reaches[position] for position in cut}
    return route._replace(reaches=reaches) if cut and all(map(_can_be_cut, cut.values(), reaches.values())) else None


def _can_be_copied(tensor: Operand) -> bool:
    has_one_scale = tensor.quantization is None or len(tensor.quantization.scale) == 1
    is_shaped = 0 < len(tensor.shape) <= _MOST_DIMENSIONS and min(tensor.shape) > 0
    # CONCATENATION refuses int16 with a zero point.
    is_symmetric = tensor.dtype != "int16" or not (tensor.quantization and any(tensor.quantization.zero_point))
    return tensor.dtype in _COPYABLE_DTYPES and has_one_scale and is_shaped and is_symmetric


def _can_be_cut(tensor: Operand, reach: Reach) -> bool:
    if reach.axis >= len(tensor.shape):
        return False
    if tensor.data is None:
        return _can_be_copied(tensor)
    scales = tensor.quantization
    has_scales_along = not scales or len(scales.scale) == 1 or len(tensor.shape) == 1 or scales.axis == reach.axis
    return not tensor.is_packed and has_scales_along


def _at_least_two(reaches: Mapping[int, Reach], length: int) -> Route:
    """For a kernel that would treat a piece of length 1 in another way."""
    return Route(reaches, lambda extent: Edit(makes=extent.widened(2, length)))


def _element_wise(operator: Operator, axis: int) -> Route | None:
    inputs, shape = operator.shapes, operator.output.shape
    if not all(broadcasts_to(each, shape) for each in inputs.values()):
        return None
    reaches = broadcast(inputs, shape, axis)
    # A piece of length 1 could have the shape of a broadcast input, and some libraries then use another kernel.
    return Route(reaches) if len(reaches) == len(inputs) else _at_least_two(reaches, shape[axis])


def _over_last_axis(operator: Operator, axis: int) -> Route | None:
    shape = operator.output.shape
    return along(axis) if operator.shapes[0] == shape and axis < len(shape) - 1 else None


def _reduction(operator: Operator, axis: int) -> Route | None:
    """Only the axes that remain: a sum of partial sums would round differently."""
    source, axes = operator.shapes[0], operator.integers(1)
    reach = reduced(source, axes, operator.output.shape, axis) if source and axes is not None else None
    return reach and Route({0: reach})


def _fully_connected(operator: Operator, axis: int) -> Route | None:
    inputs, shape, options = operator.shapes, operator.output.shape, operator.options
    if inputs.get(1, ())[:1] != shape[-1:] or options["weights_format"] or options["quant_spec"]:
        return None
    if axis == len(shape) - 1:  # weights with a single scale are requantised with other rounding
        return _at_least_two({1: Reach(0), 2: Reach(0)}, shape[axis])
    return along(axis) if inputs[0][:-1] == shape[:-1] else None


def _concatenation(operator: Operator, axis: int) -> Route | None:
    inputs, rank = operator.shapes, len(operator.output.shape)
    is_sound = all(len(shape) == rank for shape in inputs.values())
    return Route(concatenated(inputs, operator.options["axis"] % rank, axis)) if is_sound else None


def _split(operator: Operator, axis: int) -> Route | None:
    source, axes = (1, operator.integers(0)) if operator.kind == "SPLIT" else (0, operator.integers(2))
    return Route({source: Reach(axis)}) if axes and axes[0] % len(operator.output.shape) != axis else None


def _transpose(operator: Operator, axis: int) -> Route | None:
    order = operator.integers(1)
    return along(order[axis]) if order and sorted(order) == list(range(len(operator.output.shape))) else None


def _reshape(operator: Operator, axis: int) -> Route | None:
    """An axis survives if it keeps its length, and has as many elements before it."""
    source, shape = operator.shapes[0], operator.output.shape
    wanted = shape[axis], prod(shape[:axis])
    own = next((own for own, length in enumerate(source) if (length, prod(source[:own])) == wanted), None)
    if own is None:
        return None
    if operator.kind != "RESHAPE":  # SQUEEZE may drop every axis of length 1
        return _at_least_two({0: Reach(own)}, shape[axis])

    def edit(extent: Extent) -> Edit:
        new = with_length(shape, axis, extent.length)
        return Edit({"new_shape": None}, {1: new}) if operator.input(1) else Edit({"new_shape": new})

    return Route({0: Reach(own)}, edit)


def _slice(operator: Operator, axis: int) -> Route | None:
    """Along an axis that it keeps whole."""
    source, shape, options = operator.shapes[0], operator.output.shape, operator.options
    starts, ends = operator.integers(1), operator.integers(2)
    if not (starts and ends and len(starts) == len(ends) == len(source) == len(shape) and source[axis] == shape[axis]):
        return None
    if operator.kind == "STRIDED_SLICE":
        steps = operator.integers(3) or []
        is_fancy = any(options[key] for key in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"))
        if is_fancy or steps[axis : axis + 1] != [1]:
            return None
    first = with_length(starts, axis, 0)
    return Route({0: Reach(axis)}, lambda extent: Edit(constants={1: first, 2: with_length(ends, axis, extent.length)}))


def _pad(operator: Operator, axis: int) -> Route | None:
    if (paddings := paddings_of(operator)) is None:
        return None
    (before, after), length = paddings[axis], operator.shapes[0][axis]

    def edit(extent: Extent) -> Edit:
        # The piece must hold some of the input, and for a mirror all that is reflected.
        makes = Extent(min(extent.start, before + length - 1), max(extent.stop, before + 1))
        if operator.kind == "MIRROR_PAD":
            makes = makes.widened(2 * max(before, after) + 1, before + length + after)
        own = max(0, before - makes.start), max(0, makes.stop - before - length)
        return Edit(constants={1: (*paddings[:axis], own, *paddings[axis + 1 :])}, makes=makes)

    return Route({0: Reach(axis, before=before)}, edit)


_ROWS: tuple[tuple[Callable[[Operator, int], Route | None], Iterable[str]], ...] = (
    (windows.resize, ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")),
    (windows.blocks, ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")),
    (_element_wise, kinds.TFLITE_ELEMENT_WISE),
    (_over_last_axis, ("L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX")),
    (_reduction, ("ARG_MAX", "ARG_MIN", *kinds.TFLITE_REDUCTIONS)),
    (_fully_connected, ("FULLY_CONNECTED",)),
    (_concatenation, ("CONCATENATION",)),
    (_split, ("SPLIT", "SPLIT_V")),
    (_transpose, ("TRANSPOSE",)),
    (_reshape, kinds.TFLITE_RESHAPING),
    (_slice, ("SLICE", "STRIDED_SLICE")),
    (_pad, ("MIRROR_PAD", "PAD", "PADV2")),
)
_RULES = {kind: rule for rule, names in _ROWS for kind in names}
