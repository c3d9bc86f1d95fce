"""Recipes for operators that work value by value, or along the last axis."""

import numpy as np

from tests.codegen.drafts import TYPES
from tests.codegen.networks.filters import activation
from tests.runtimes.tflm.simple_recipes import FIXED_OUTPUTS

# Where TFLite Micro lacks some of the three types.
_TYPES_OF = {
    op: dtypes
    for dtypes, ops in (
        (("float32",), "CEIL COS EXP FLOOR LOG NEG ROUND SIN SQRT SQUARE FLOOR_DIV FLOOR_MOD GELU"),
        (("float32",), "ADD_N DIV ZEROS_LIKE"),
        (("int8", "float32"), "ELU HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX PRELU RSQRT"),
        (("int8", "float32"), "RELU_N1_TO_1 RELU_0_TO_1"),
    )
    for op in ops.split()
}


def _typed(d, op, x):
    return d.typed(x, *_TYPES_OF.get(op, TYPES))


def positive(d, x):
    """Well above zero, for a root, a logarithm or a divisor."""
    dtype, shape = d.dtype_of(x), d.shape_of(x)
    x = d.typed(x, "float32")
    x = d.result("ADD", [d.result("ABS", [x], shape, "float32"), d.floats(0.25)], shape, "float32")
    return (
        x
        if dtype == "float32"
        else d.result("QUANTIZE", [x], shape, dtype, *({"int8": (1 / 64, -128), "int16": (2**-13, 0)}[dtype]))
    )


def unary(d, op, x):
    x = _typed(d, op, x)
    dtype = d.dtype_of(x)
    if op in ("LOG", "SQRT", "RSQRT"):
        x = positive(d, x)
    elif op == "EXP":
        x = d.rescaled("TANH", [x])
    elif op in ("TANH", "LOGISTIC") and dtype == "int16" and d.chance(0.5):  # a power of two takes another path
        x = d.result("QUANTIZE", [x], d.shape_of(x), dtype, 2**-12)
    options = {
        "SOFTMAX": {"beta": d.pick(1.0, 1.0, 0.5, 2.0)},
        "LEAKY_RELU": {"alpha": d.pick(0.1, 0.3, -0.5)},
        "GELU": {"approximate": d.chance(0.5)},
    }.get(op, {})
    if (op, dtype) in FIXED_OUTPUTS:
        return d.result(op, [x], d.shape_of(x), dtype, *FIXED_OUTPUTS[op, dtype], **options)
    if op in ("RELU6", "ZEROS_LIKE") or d.chance(0.2):
        return d.result_like(op, [x], d.shape_of(x), **options)
    return d.rescaled(op, [x], **options)


def zeros(d, op, x):
    x = _typed(d, op, x)
    return binary(d, "ADD", x, unary(d, op, x))


def _partner_shape(d, x):
    shape = d.shape_of(x)
    return d.pick(shape, shape, shape[-1:], (), (1,), [d.pick(1, length) for length in shape])


def binary(d, op, x, other=None):
    x = _typed(d, op, x)
    dtype, is_alike = d.dtype_of(x), op in ("MAXIMUM", "MINIMUM")
    if other is None:
        earlier = [each for each in d.made if d.shape_of(each) == d.shape_of(x) and d.dtype_of(each) == dtype]
        if earlier and d.chance(0.4):
            other = d.pick(*earlier[-4:])
        else:
            other = d.pick(d.new_constant, d.new_constant, d.new_input)(_partner_shape(d, x), dtype, d.extent_of(x))
    other = d.matched(other, x) if is_alike else d.typed(other, dtype)
    shape, inputs = np.broadcast_shapes(d.shape_of(x), d.shape_of(other)), d.pick([x, other], [other, x])
    if is_alike:
        return d.result_like(op, inputs, shape)
    extents = d.extent_of(x), d.extent_of(other)
    extent = {"MUL": extents[0] * extents[1] / 2, "SQUARED_DIFFERENCE": max(extents) ** 2}.get(op, 1.4 * max(extents))
    options = {} if op == "SQUARED_DIFFERENCE" else {"fused_activation_function": activation(d)}
    options |= {"pot_scale_int16": False} if op in ("ADD", "SUB") else {}
    return d.new_result(op, inputs, shape, dtype, extent, **options)


def quotient(d, op, x):
    x = _typed(d, op, x)
    dtype = d.dtype_of(x)
    return d.rescaled(op, [x, positive(d, x if d.chance(0.5) else d.new_input(_partner_shape(d, x), dtype))])


def prelu(d, op, x):
    x = _typed(d, op, x)
    shape = d.shape_of(x)
    return d.rescaled(op, [x, d.new_constant(d.pick(shape[-1:], (1, shape[-1]), shape[1:]), d.dtype_of(x), 1.0)])


def many(d, op, x):
    x = _typed(d, op, x)
    others = [d.pick(d.input_like, d.constant_like)(x, d.shape_of(x)) for _ in range(d.between(1, 3))]
    return d.rescaled(op, [x, *others, *d.pick([], [x])], gain=2)


def conversion(d, op, x):
    if op == "DEQUANTIZE":
        return d.typed(d.typed(x, "int8", "int16"), "float32")
    if op == "CAST":
        x = d.rescaled("RELU6", [d.typed(x, "float32")])
        whole = d.result(op, [x], d.shape_of(x), d.pick("int32", "int32", "int16", "int8"), None)
        if d.dtype_of(whole) == "int32":
            whole = d.result(d.pick("ADD", "MUL"), [whole, d.ints([d.between(-3, 3) or 2])], d.shape_of(x), "int32")
        return d.result(op, [whole], d.shape_of(x), "float32")
    return d.new_result(op, [x], d.shape_of(x), d.pick("int8", "int16"), d.extent_of(x))


def quantised_curve(d, _, x):
    x = d.typed(x, "int8", "int16")
    op = d.pick("EXP", "LOG", "RSQRT")
    return d.rescaled(op, [unary(d, "TANH", x) if op == "EXP" else positive(d, x)], gain=3 if op == "EXP" else 1)


def mask(d, _, x):
    """Of the values that are not zero."""
    x = d.rescaled("RELU", [d.typed(x, "float32")])
    return d.result("CAST", [d.result("CAST", [x], d.shape_of(x), "bool")], d.shape_of(x), "float32")


RECIPES = {"quantised curve": quantised_curve, "mask": mask} | {
    op: recipe
    for recipe, ops in (
        (unary, "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX NEG"),
        (unary, "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIN SOFTMAX SQRT SQUARE TANH"),
        (zeros, "ZEROS_LIKE"),
        (binary, "ADD MAXIMUM MINIMUM MUL SQUARED_DIFFERENCE SUB"),
        (quotient, "DIV FLOOR_DIV FLOOR_MOD"),
        (prelu, "PRELU"),
        (many, "ADD_N"),
        (conversion, "CAST DEQUANTIZE QUANTIZE"),
    )
    for op in ops.split()
}
