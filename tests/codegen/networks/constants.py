"""Recipes for what depends on constants and shapes alone."""

import numpy as np

from engine.formats.tflite.schema import defaults
from tests.codegen.networks.filters import INT32
from tests.codegen.networks.values import binary

_COMPRESSED, _INT32_VECTOR = 1, 1  # the schema's DimensionType and SparseIndexVector


def shape(d, op, x):
    lengths = d.shape_of(x)
    found = d.result("SHAPE", [x], (len(lengths),), "int32", out_type=INT32)
    if op == "BROADCAST_ARGS":
        found = d.result(op, [found, d.ints([1] * len(lengths))], (len(lengths),), "int32")
    return d.result_like("RESHAPE", [x, found], lengths)


def fill(d, op, x):
    x = d.typed(x, "int8", "float32")
    lengths = d.shape_of(x)
    filled = d.result(op, [d.ints(lengths), d.constant_like(x, ())], lengths, d.dtype_of(x), **d.scaling_of(x))
    return binary(d, "ADD", x, filled)


def ramp(d, op, x):
    x = d.typed(x, "float32")
    depth = d.shape_of(x)[-1]
    return binary(d, "ADD", x, d.result(op, [*map(d.floats, (-1, depth / 16 - 1, 1 / 16))], (depth,), "float32"))


def sparse(d, op, x):
    """Half of a matrix, stored by rows, in float16 or float32."""
    x = d.typed(x, "float32")
    *outer, depth = d.shape_of(x)
    size, dtype, kept = (6, depth), d.pick("float16", "float32"), (depth + 1) // 2
    columns = [each for _ in range(size[0]) for each in sorted(d.random.sample(range(depth), kept))]
    rows = {"array_segments": {"values": range(0, len(columns) + 1, kept)}, "array_indices": {"values": columns}}
    rows |= {f"{key}_type": _INT32_VECTOR for key in rows} | {"format": _COMPRESSED}
    levels = [defaults("DimensionMetadata") | each for each in ({"dense_size": size[0]}, rows)]
    data = np.asarray(d.noise(len(columns), "float32") / kept**0.5, dtype).tobytes()
    stored = d.tensor(size, dtype, data=data, rest={"sparsity": {"traversal_order": (0, 1), "dim_metadata": levels}})
    weights = d.result(op, [stored], size, dtype)
    weights = d.result("DEQUANTIZE", [weights], size, "float32") if dtype == "float16" else weights
    return d.result("FULLY_CONNECTED", [x, weights, d.floats(np.zeros(6))], (*outer, 6), "float32", keep_num_dims=True)


RECIPES = {"BROADCAST_ARGS": shape, "SHAPE": shape, "FILL": fill, "RANGE": ramp, "DENSIFY": sparse}
