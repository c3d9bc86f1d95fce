"""Seeded operators without weights. Each recipe adds one operator to a draft."""

from math import prod

import numpy as np

from tests.runtimes.tflm.draft import SCALE

INT32 = 2  # the schema's TensorType
FIXED_OUTPUTS = {
    ("SOFTMAX", "int8"): (1 / 256, -128),
    ("SOFTMAX", "int16"): (1 / 32768, 0),
    ("LOGISTIC", "int8"): (1 / 256, -128),
    ("LOGISTIC", "int16"): (1 / 32768, 0),
    ("TANH", "int8"): (1 / 128, 0),
    ("L2_NORMALIZATION", "int8"): (1 / 128, 0),
    ("TANH", "int16"): (1 / 32768, 0),
    ("LOG_SOFTMAX", "int8"): (1 / 16, 127),
}
QUANTIZED_FROM = {"float32": ("int8", "int16"), "int32": ("int8", "int16"), "uint8": ("int8",)}


def unary(d, op, dtype):
    if op == "RSQRT":  # it refuses a value below the zero point
        x = d.input((3, 7), dtype, zero=-128)
    elif op == "SOFTMAX":  # Espressif's reads a second dimension
        x = d.input((1, length), dtype) if (length := d.dare(0, 0, 600, 5000)) else d.any_source(dtype, least=2)
    else:
        x = d.any_source(dtype)
    options = {"SOFTMAX": {"beta": d.dare(1.0, 0.5, 0.001, 0.0)}, "LEAKY_RELU": {"alpha": d.dare(0.25, -0.5, 3.0)}}
    options = options.get(op, {})
    d.result(op, [x], d.shape_of(x), dtype, *FIXED_OUTPUTS.get((op, dtype), ()), **options)


def binary(d, op, dtype):
    x = d.any_source(dtype, least=0)
    shape, kind = d.shape_of(x), "int8" if (op, dtype) == ("PRELU", "int16") else dtype
    makers = [d.constant] if "DIV" in op or op in ("PRELU", "FLOOR_MOD") else [d.constant, d.input]
    sparse = [d.pick(1, length) if length > 1 else d.pick(1, 2) for length in shape]
    other = d.pick(*makers)(d.dare(d.pick(shape, shape, shape[-1:], (1,)), (), sparse, (2, *sparse)), kind)
    inputs = d.dare([x, other], [other, x]) if d.input in makers else [x, other]
    result = np.broadcast_shapes(shape, d.shape_of(other))
    d.result(op, inputs, result, "bool" if op.startswith(("GREATER", "LESS")) or "EQUAL" in op else dtype)


def convert(d, op, dtype):
    is_plain = op != "CAST" and dtype in ("uint8", "int32")  # unless it is given a scale
    x = d.input((3, 7), dtype, scale=SCALE / 2) if is_plain else d.any_source(dtype, least=0)
    quantized = QUANTIZED_FROM.get(dtype, ("int8", "int16", "int32"))
    kinds = {"QUANTIZE": quantized, "DEQUANTIZE": ("float32",), "CAST": ("float32", "int8", "int32")}[op]
    d.result(op, [x], d.shape_of(x), d.pick(*kinds), 2 * SCALE)


def add_n(d, op, dtype):
    x = d.any_source(dtype)
    d.result(op, [x, *(d.input(d.shape_of(x), dtype) for _ in range(d.between(1, 5)))], d.shape_of(x), dtype)


def select(d, op, dtype):
    x = d.any_source(dtype)
    shape = d.shape_of(x)
    condition, other = d.input(d.dare(shape, shape[-1:], ()), "bool"), d.input(d.dare(shape, (1,)), dtype)
    d.result(op, [condition, x, other], shape, dtype)


def reduce(d, op, dtype):
    x = d.any_source(dtype, least=2)
    shape, keeps = d.shape_of(x), d.pick(False, True)
    axes = sorted(d.random.sample(range(len(shape)), d.between(1, len(shape))))
    result = [1 if axis in axes else length for axis, length in enumerate(shape) if keeps or axis not in axes]
    axes = d.dare(axes, [axis - len(shape) for axis in axes], [*axes, axes[0]])
    d.result(op, [x, d.ints(axes)], result, dtype, keep_dims=keeps)


def along_an_axis(d, op, dtype):
    x = d.any_source(dtype)
    shape = d.shape_of(x)
    axes = [d.axis(len(shape))]
    result = (np.delete(shape, axes).tolist(), "int32") if op.startswith("ARG") else (shape, dtype)
    if op == "REVERSE_V2":
        axes = d.dare(axes, d.random.sample(range(len(shape)), d.between(1, len(shape))))
    options = d.dare({}, {"exclusive": True}, {"reverse": True}) if op == "CUMSUM" else {}
    options = {"output_type": INT32} if op.startswith("ARG") else options
    d.result(op, [x, d.ints(axes)], *result, **options)


def reshape(d, op, dtype):
    x = d.any_source(dtype, most=3)
    shape = d.shape_of(x)
    if op == "EXPAND_DIMS":
        d.result(op, [x, d.ints([0])], (1, *shape), dtype)
    elif op == "SQUEEZE":
        d.result(op, [x], [length for length in shape if length > 1], dtype)
    else:
        if d.between(0, 1):  # the kernel works out the open length
            flat = d.tensor((1, -1), dtype)
            d.add(op, [x, d.ints((1, -1))], [flat])
            x = flat
        d.result(op, [x, d.ints((1, prod(shape)))], (1, prod(shape)), dtype)


def join(d, op, dtype):
    x = d.any_source(dtype, most=3)
    shape, count = d.shape_of(x), d.pick(2, 3, d.dare(10, 11))
    inputs = [x, *(d.pick(d.input, d.constant)(shape, dtype) for _ in range(count - 1))]
    if op == "PACK":
        axis = d.axis(len(shape) + 1)
        d.result(op, inputs, np.stack([np.empty(shape)] * count, axis).shape, dtype, values_count=count, axis=axis)
    else:
        axis = d.axis(len(shape))
        d.result(op, inputs, np.concatenate([np.empty(shape)] * count, axis).shape, dtype, axis=axis)


def split(d, op, dtype):
    count, width = d.between(2, 4), d.pick(1, 5, 32)
    outer = d.dare((), (2,), (2, 1, 2, 1, 2))
    x, axis = d.input((*outer, count, width), dtype), d.dare(len(outer), -2)
    if op == "UNPACK":
        d.add(op, [x], [d.tensor((*outer, width), dtype) for _ in range(count)], num=count, axis=axis)
    else:
        inputs = [d.ints(axis), x] if op == "SPLIT" else [x, d.ints([1] * (count - 1) + [d.dare(1, -1)]), d.ints(axis)]
        d.add(op, inputs, [d.tensor((*outer, 1, width), dtype) for _ in range(count)], num_splits=count)


def pad(d, op, dtype):
    x = d.any_source(dtype)
    margins = [[d.between(0, 1), d.between(0, 1)] for _ in d.shape_of(x)]
    shape = [length + sum(margin) for length, margin in zip(d.shape_of(x), margins, strict=True)]
    value = [d.constant((1,), dtype)] if op == "PADV2" else []
    d.result(op, [x, d.ints(margins), *value], shape, dtype, **({"mode": 1} if op == "MIRROR_PAD" else {}))


def cut(d, op, dtype):
    x = d.any_source(dtype)
    shape = [d.between(1, length) for length in d.shape_of(x)]
    start = d.ints([d.dare(0, length - part) for length, part in zip(d.shape_of(x), shape, strict=True)])
    if op == "DYNAMIC_UPDATE_SLICE":
        d.result(op, [x, d.input(shape, dtype), start], d.shape_of(x), dtype)
    else:
        d.result(op, [x, start, d.ints(shape)], shape, dtype)


def strided_slice(d, op, dtype):
    """The result is that of the same index in numpy."""
    x = d.any_source(dtype)
    index = []
    for length in d.shape_of(x):
        ends = slice(d.between(0, length - 1), None, d.pick(1, 2)), slice(None, d.between(1, length), d.pick(1, 2))
        index.append(d.pick(*ends, slice(None, None, -1), slice(-1, None, -2), d.between(-length, length - 1)))
    index = d.dare(index, index, index[:-1] or index, [..., *index[1:]], [None, *index])
    bounds = [(each.start or 0, each.stop or 0, each.step) if isinstance(each, slice) else (0, 0, 1) for each in index]
    bounds = [(each, each + 1, 1) if isinstance(each, int) else row for each, row in zip(index, bounds, strict=True)]
    has_bit = {
        "begin_mask": lambda each: isinstance(each, slice) and each.start is None,
        "end_mask": lambda each: isinstance(each, slice) and each.stop is None,
        "shrink_axis_mask": lambda each: isinstance(each, int),
        "ellipsis_mask": lambda each: each is ...,
        "new_axis_mask": lambda each: each is None,
    }
    masks = {name: sum(test(each) << axis for axis, each in enumerate(index)) for name, test in has_bit.items()}
    result = np.empty(d.shape_of(x))[tuple(index)].shape
    d.result(op, [x, *map(d.ints, zip(*bounds, strict=True))], result, dtype, **masks)


def transpose(d, op, dtype):
    x = d.any_source(dtype, least=2)
    order = d.random.sample(range(len(d.shape_of(x))), len(d.shape_of(x)))
    d.result(op, [x, d.ints(order)], [d.shape_of(x)[axis] for axis in order], dtype)


def spread(d, op, dtype):
    shape = (*d.dare((), (2, 1, 2), (2, 1, 2, 1), (1, 2, 1, 2, 1)), d.between(1, 9), d.between(1, 40))
    inputs = [d.ints(shape), d.input((), dtype)] if op == "FILL" else [d.input(shape[1:], dtype), d.ints(shape)]
    d.result(op, inputs, shape, dtype)


def shape_of(d, op, dtype):
    x = d.any_source(dtype)
    d.result(op, [x], (len(d.shape_of(x)),), "int32", out_type=INT32)


def broadcast_args(d, op, dtype):
    d.result(op, [d.constant((3,), dtype), d.constant((3,), dtype)], (3,), dtype)


def resize(d, op, dtype):
    x = d.source(dtype, 4)
    (batch, _, _, channels), size = d.shape_of(x), (d.between(1, 9), d.dare(d.between(1, 9), 33, 65, 96, 150))
    options = d.dare({}, {"align_corners": True}, {"half_pixel_centers": True})
    d.result(op, [x, d.ints(size)], (batch, *size, channels), dtype, **options)


def blocks(d, op, dtype):
    height, width, channels = d.between(1, 4), d.between(1, 4), d.between(1, 9)
    wide = (1, 2 * height, 2 * width, channels)
    other = (4, height, width, channels) if "BATCH" in op else (1, height, width, 4 * channels)
    if "BATCH" in op:
        margins = [[0, d.dare(0, 1)], [d.dare(0, 1), 0]]
        wide = (1, *(length - sum(margin) for length, margin in zip(wide[1:3], margins, strict=True)), channels)
        source, result = (wide, other) if op.startswith("SPACE") else (other, wide)
        d.result(op, [d.input(source, dtype), d.ints([2, 2]), d.ints(margins)], result, dtype)
    else:
        source, result = (wide, other) if op.startswith("SPACE") else (other, wide)
        _sets_its_shape(d, op, [d.input(source, dtype)], result, dtype, block_size=2)


def gather(d, op, dtype):
    x, count = d.any_source(dtype, 2, 3), d.between(1, 6)
    result = (count, *d.shape_of(x)[1:])
    rows = [d.between(0, d.shape_of(x)[0] - 1) for _ in range(count - 1)] + [d.dare(0, 0, 0, -1)]
    positions = d.ints([[row] for row in rows] if op == "GATHER_ND" else rows)
    if op == "EMBEDDING_LOOKUP":
        d.result(op, [positions, x], result, dtype)
    else:
        _sets_its_shape(d, op, [x, positions], result, dtype)


def _sets_its_shape(d, op, inputs, result, dtype, **options):
    """The kernel replaces a wrong shape, which the model's own outputs would keep."""
    stored = d.pick(result, d.dare((1,) * len(result), ()))
    output = d.tensor(stored, dtype)
    d.add(op, inputs, [output], **options)
    if stored != result:
        d.result("RESHAPE", [output, d.ints(result)], result, dtype)


RECIPES = {
    op: recipe
    for recipe, ops in (
        (unary, "ABS CEIL COS ELU EXP FLOOR HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG LOGICAL_NOT LOGISTIC"),
        (unary, "LOG_SOFTMAX NEG RELU RELU6 ROUND RSQRT SIN SOFTMAX SQRT SQUARE TANH ZEROS_LIKE"),
        (binary, "ADD DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL PRELU SQUARED_DIFFERENCE SUB"),
        (binary, "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"),
        (convert, "CAST DEQUANTIZE QUANTIZE"),
        (add_n, "ADD_N"),
        (select, "SELECT_V2"),
        (reduce, "MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM"),
        (along_an_axis, "ARG_MAX ARG_MIN CUMSUM REVERSE_V2"),
        (reshape, "EXPAND_DIMS RESHAPE SQUEEZE"),
        (join, "CONCATENATION PACK"),
        (split, "SPLIT SPLIT_V UNPACK"),
        (pad, "MIRROR_PAD PAD PADV2"),
        (cut, "DYNAMIC_UPDATE_SLICE SLICE"),
        (strided_slice, "STRIDED_SLICE"),
        (transpose, "TRANSPOSE"),
        (spread, "BROADCAST_TO FILL"),
        (shape_of, "SHAPE"),
        (broadcast_args, "BROADCAST_ARGS"),
        (resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
        (blocks, "BATCH_TO_SPACE_ND DEPTH_TO_SPACE SPACE_TO_BATCH_ND SPACE_TO_DEPTH"),
        (gather, "EMBEDDING_LOOKUP GATHER GATHER_ND"),
    )
    for op in ops.split()
}
