"""Recipes for operators that only move data."""

from math import prod

import numpy as np

from tests.codegen.networks.values import binary


def _axis(d, x, more=0):
    rank = len(d.shape_of(x)) + more
    return d.pick(rank - 1, d.between(0, rank - 1))


def _with_length(shape, axis, length):
    return (*shape[:axis], length, *shape[axis + 1 :])


def view(d, op, x):
    shape = d.shape_of(x)
    if op == "RESHAPE":
        merged = d.between(0, len(shape) - 2)
        joined = (*shape[:merged], prod(shape[merged : merged + 2]), *shape[merged + 2 :])
        return d.reshaped(x, d.pick(joined, shape[::-1], (1, prod(shape))))
    axis = _axis(d, x, 1)
    x = d.result_like("EXPAND_DIMS", [x, d.ints([axis])], (*shape[:axis], 1, *shape[axis:]))
    return d.result_like(op, [x], shape, squeeze_dims=[axis]) if op == "SQUEEZE" else x


def concatenated(d, parts, axis):
    shape = _with_length(d.shape_of(parts[0]), axis, sum(d.shape_of(each)[axis] for each in parts))
    parts = [d.matched(each, parts[0]) for each in parts]
    d.random.shuffle(parts)
    return d.result_like("CONCATENATION", parts, shape, axis=axis - d.pick(0, len(shape)))


def join(d, op, x):
    x = d.bounded(x, 2000)
    shape, axis = d.shape_of(x), _axis(d, x, op == "PACK")
    shapes = [shape if op == "PACK" else _with_length(shape, axis, d.between(1, 4)) for _ in range(d.between(1, 2))]
    parts = [x, *(d.pick(d.input_like, d.constant_like)(x, each) for each in shapes), *d.pick([], [], [x])]
    if op == "CONCATENATION":
        return concatenated(d, parts, axis)
    return d.result_like(op, parts, (*shape[:axis], len(parts), *shape[axis:]), values_count=len(parts), axis=axis)


def split(d, op, x):
    """It goes on from one part, or from all in another order. The rest are outputs."""
    axis = _axis(d, x)
    shape = d.shape_of(x)
    count = min(shape[axis], d.between(2, 4))
    if op == "UNPACK":
        x = d.sliced(x, _with_length(shape, axis, count))
        parts = [d.like(x, shape[:axis] + shape[axis + 1 :]) for _ in range(count)]
        d.add(op, [x], parts, num=count, axis=axis)
        return d.pick(*parts)
    lengths = [shape[axis] // count] * count
    if op == "SPLIT":
        inputs = [d.ints(axis), d.sliced(x, _with_length(shape, axis, sum(lengths)))]
    else:
        cuts = sorted(d.random.sample(range(1, shape[axis]), count - 1))
        lengths = np.diff([0, *cuts, shape[axis]]).tolist()
        inputs = [x, d.ints(lengths), d.ints(axis)]
    parts = [d.like(x, _with_length(shape, axis, length)) for length in lengths]
    d.add(op, inputs, parts, num_splits=count)
    return concatenated(d, parts, axis) if count > 1 and d.chance(0.5) else d.pick(*parts)


def pad(d, op, x, axes=None):
    x = d.typed(x, "int8", "float32") if op == "MIRROR_PAD" else x
    shape, options = d.shape_of(x), {"mode": d.between(0, 1)} if op == "MIRROR_PAD" else {}
    axes = axes or d.random.sample(range(len(shape)), d.between(1, 2))
    most = [min(2, length - 1 + options["mode"]) if options else 2 for length in shape]
    margins = [
        [d.between(0, limit), d.between(0, limit)] if axis in axes else [0, 0] for axis, limit in enumerate(most)
    ]
    made = [length + sum(margin) for length, margin in zip(shape, margins, strict=True)]
    value = [d.constant_like(x, (1,))] if op == "PADV2" else []
    return d.result_like(op, [x, d.ints(margins), *value], made, **options)


def cut(d, op, x):
    whole = d.shape_of(x)
    shape = [d.pick(length, d.between((length + 1) // 2, length)) for length in whole]
    start = d.ints([d.between(0, length - part) for length, part in zip(whole, shape, strict=True)])
    return d.result_like(op, [x, start, d.ints(shape)], shape)


def strided_slice(d, op, x):
    index = []
    for length in d.shape_of(x):
        ends = slice(d.between(0, length // 2), None, d.pick(1, 2)), slice(None, d.between(1, length), 1)
        index.append(d.pick(*ends, *[slice(None, None, 1)] * 3, slice(None, None, -1), slice(-1, None, -2)))
    shrunk = d.pick(None, None, d.between(0, len(index) - 1))
    if shrunk is not None:
        start = d.between(0, d.shape_of(x)[shrunk] - 1)
        index[shrunk] = slice(start, start + 1, 1)
    shape = [length for axis, length in enumerate(np.empty(d.shape_of(x))[tuple(index)].shape) if axis != shrunk]
    bounds = [(each.start or 0, each.stop or 0, each.step) for each in index]
    masks = {
        "begin_mask": sum((each.start is None) << axis for axis, each in enumerate(index)),
        "end_mask": sum((each.stop is None) << axis for axis, each in enumerate(index)),
        "shrink_axis_mask": 0 if shrunk is None else 1 << shrunk,
    }
    return d.result_like(op, [x, *map(d.ints, zip(*bounds, strict=True))], shape, **masks)


def transpose(d, op, x, order=None):
    order = order or d.random.sample(range(len(d.shape_of(x))), len(d.shape_of(x)))
    return d.result_like(op, [x, d.ints(order)], [d.shape_of(x)[axis] for axis in order])


def reverse(d, op, x):
    return d.result_like(op, [x, d.ints([_axis(d, x)])], d.shape_of(x))


def spread(d, op, x):
    x = d.bounded(x, 1000)
    shape = d.shape_of(x)
    counts = [d.pick(1, 2) if op == "TILE" or length == 1 else 1 for length in shape]
    made = np.multiply(shape, counts).tolist()
    return d.result_like(op, [x, d.ints(counts if op == "TILE" else made)], made)


def blocks(d, op, x):
    x = d.bounded(d.image(d.typed(x, "int8", "float32")), 1500)
    batch, height, width, depth = d.shape_of(x)
    if op == "DEPTH_TO_SPACE":
        channels = d.between(1, 3)
        return d.result_like(op, [d.conv(x, 4 * channels)], (batch, 2 * height, 2 * width, channels), block_size=2)
    margins = [[0, height % 2], [width % 2, 0]]
    halves = (height + 1) // 2, (width + 1) // 2
    is_padded = op == "SPACE_TO_DEPTH" or d.scaling_of(x)["zero"]  # TFLite Micro would pad with 0
    if is_padded:
        x = d.result_like("PAD", [x, d.ints([[0, 0], *margins, [0, 0]])], (batch, 2 * halves[0], 2 * halves[1], depth))
    if op == "SPACE_TO_DEPTH":
        return d.result_like(op, [x], (batch, *halves, 4 * depth), block_size=2)
    # As converters write a dilated convolution.
    inputs = [x, d.ints([2, 2]), d.ints(np.zeros((2, 2)) if is_padded else margins)]
    x = d.result_like("SPACE_TO_BATCH_ND", inputs, (4 * batch, *halves, depth))
    x = d.depthwise(x) if d.chance(0.6) else x
    return d.result_like("BATCH_TO_SPACE_ND", [x, d.ints([2, 2]), d.ints(margins)], (batch, height, width, depth))


def gather(d, op, x):
    x = d.typed(x, "int8", "float32")
    shape, axis = d.shape_of(x), _axis(d, x) if op == "GATHER" else 0
    count = d.between(1, min(shape[axis] + 1, 12))
    form = (count, 1) if op == "GATHER_ND" else (count,)
    if shape[axis] > 1 and d.chance(0.4):
        positions = d.input(form, "int32")
    else:
        positions = d.ints(d.numbers.integers(0, shape[axis], form))
    made = _with_length(shape, axis, count)
    if op == "EMBEDDING_LOOKUP":
        return d.result(op, [positions, x], made, d.dtype_of(x), **d.scaling_of(x))
    return d.result_like(op, [x, positions], made, **({"axis": axis} if op == "GATHER" else {}))


def real_embedding(d, _, x):
    """An int8 table that gives floats."""
    x = d.typed(x, "float32")
    depth = d.shape_of(x)[-1]
    inputs = [d.input((1,), "int32"), d.weights((3, depth), "int8", per_channel=False)]
    return binary(d, "ADD", x, d.result("EMBEDDING_LOOKUP", inputs, (1, depth), "float32"))


def rescaling_join(d, _, x):
    """Only with uint8 may the parts have scales of their own."""
    x, shape = d.typed(x, "int8"), d.shape_of(x)
    parts = [d.new_result("QUANTIZE", [x], shape, "uint8", d.extent_of(x)), d.new_input(shape, "uint8", d.extent_of(x))]
    return d.rescaled("CONCATENATION", parts, (*shape[:-1], 2 * shape[-1]), axis=-1)


RECIPES = {"real embedding": real_embedding, "rescaling join": rescaling_join} | {
    op: recipe
    for recipe, ops in (
        (view, "EXPAND_DIMS RESHAPE SQUEEZE"),
        (join, "CONCATENATION PACK"),
        (split, "SPLIT SPLIT_V UNPACK"),
        (pad, "MIRROR_PAD PAD PADV2"),
        (cut, "SLICE"),
        (strided_slice, "STRIDED_SLICE"),
        (transpose, "TRANSPOSE"),
        (reverse, "REVERSE_V2"),
        (spread, "BROADCAST_TO TILE"),
        (blocks, "BATCH_TO_SPACE_ND DEPTH_TO_SPACE SPACE_TO_BATCH_ND SPACE_TO_DEPTH"),
        (gather, "EMBEDDING_LOOKUP GATHER GATHER_ND"),
    )
    for op in ops.split()
}
