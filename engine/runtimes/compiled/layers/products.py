"""Products of matrices."""

from itertools import zip_longest
from math import prod
from typing import Any

from engine.ops.operator import Operand, Operator, Shape
from engine.ops.quantization import product_ratio
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Builder,
    Call,
    Layer,
    Read,
    Scratch,
    connected,
    require,
    row_axis,
    row_count,
    row_for_row,
)
from engine.runtimes.compiled.layers.checks import require_centred, require_one_type
from engine.runtimes.compiled.layers.folds import is_worth_gathering
from engine.runtimes.compiled.layers.scaling import factors, scale_of
from engine.runtimes.compiled.layers.weighted import (
    SUM_TYPES,
    finishing_of,
    require_not_hybrid,
    weighting_of,
    weights_of,
)

_BATCH_AXES = 3


def fully_connected(operator: Operator) -> list[Layer]:
    """The input's shape says only how it is cut into rows, so that of an image need not be flattened first."""
    source, output = connected(operator, 0), operator.output
    weights = weights_of(operator, source, 2)
    require(not operator.options.get("weights_format"), "its weights are shuffled for one processor")
    units, depth = weights.shape
    vectors, rest = divmod(source.count, depth)
    is_fitting = not rest and output.count == vectors * units and output.shape[-1:] == (units,)
    require(is_fitting, f"its weights of shape {list(weights.shape)} do not lead from its input to its output")
    weighting = weighting_of(operator, source, weights, 0, operator.input(2)).with_zero_in_bias()

    written, totals = row_count(source.shape), weighting.bias.size
    rows = written if not vectors % written else vectors
    parts = written // vectors if not written % vectors else 1
    if not is_worth_gathering(totals, parts, source.size // written):
        parts = 1
    gathered = Scratch(weighting.bias.dtype.replace("int32", "uint32")) if parts > 1 else None
    settings = {
        "depth": depth,
        "units": units,
        "vectors": vectors // rows,
        "parts": parts,
        "in_zero": weighting.in_zero,
        "weight_zero": 0 if weights.dtype == "float32" else weights.zero_point,
        "finishing": weighting.finishing,
    }
    arguments = row_for_row(source, rows * parts), *weighting.arguments, gathered
    call = Call(f"fully_connected_{weighting.suffix}", settings, arguments)
    return [Layer(operator, output, rows, (call,), parts, totals if gathered else 0)]


def batch_matmul(operator: Operator) -> list[Layer]:
    left, right, output = connected(operator, 0), connected(operator, 1), operator.output
    require_not_hybrid(left, right)
    for side in (left, right):
        require_one_type(side, output, *SUM_TYPES)
        require(2 <= len(side.shape) <= _BATCH_AXES + 2, "one of its inputs does not have 2 to 5 dimensions")
    # Both sides are taken as lines of `depth` elements, which on the right are columns.
    is_left_turned, is_right_turned = bool(operator.options.get("adj_x")), not operator.options.get("adj_y")
    height, depth = left.shape[:-3:-1] if is_left_turned else left.shape[-2:]
    width, right_depth = right.shape[:-3:-1] if is_right_turned else right.shape[-2:]
    pairs = list(zip_longest(left.shape[-3::-1], right.shape[-3::-1], fillvalue=1))[::-1]
    shape = (*map(max, pairs), height, width)
    is_fitting = depth == right_depth and all(min(pair) in (1, max(pair)) for pair in pairs)
    require(is_fitting and prod(shape) == output.count, "the shapes of its inputs and its output do not fit together")

    scaling = None
    if output.dtype == "int16":
        require_centred(left, right, output)
    if output.dtype != "float32":
        ratio = product_ratio([scale_of(left)], scale_of(right), scale_of(output))
        scaling = factors(ratio, 64 if output.dtype == "int16" else 32)
    cut = row_axis(shape)
    left_settings, left_read = _side(left, shape, is_left_turned, cut < len(shape) - 2 or not is_left_turned)
    right_settings, right_read = _side(right, shape, is_right_turned, cut < len(shape) - 2)
    settings = {
        "batches": _extended(shape, _BATCH_AXES + 2)[:-2],
        "height": height,
        "width": width,
        "depth": depth,
        "lines": prod(shape[cut + 1 : -1]),
        "left": left_settings,
        "right": right_settings,
        "finishing": finishing_of(operator, 1),
    }
    kernel = f"batch_matmul_{SUFFIXES[output.dtype]}_{SUFFIXES[SUM_TYPES[output.dtype]]}"
    return [Layer(operator, output, row_count(shape), (Call(kernel, settings, (left_read, right_read, scaling)),))]


def _side(tensor: Operand, made: Shape, is_turned: bool, may_be_cut: bool) -> tuple[dict[str, Any], Read]:
    """It is read row for row if it has the output's axes up to the one at which that is cut."""
    kept, rows = row_axis(made) + 1, row_count(made)
    is_cut = may_be_cut and _extended(tensor.shape, len(made))[:kept] == made[:kept]
    shape = _extended(tensor.shape, _BATCH_AXES + 2)
    settings = {
        "batch_steps": [prod(shape[axis + 1 :]) if shape[axis] > 1 else 0 for axis in range(_BATCH_AXES)],
        "line_step": 1 if is_turned else shape[-1],
        "depth_step": shape[-1] if is_turned else 1,
        "row_length": tensor.count // rows if is_cut else 0,
        "zero": 0 if tensor.dtype == "float32" else tensor.zero_point,
    }
    return settings, row_for_row(tensor, rows) if is_cut else Read(tensor)


def _extended(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


BUILDERS: dict[str, Builder] = {"FULLY_CONNECTED": fully_connected, "BATCH_MATMUL": batch_matmul}
