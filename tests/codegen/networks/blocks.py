"""The blocks that real networks are made of. Each takes a network and a tensor, and gives a tensor."""

from tests.codegen.drafts import VALID
from tests.codegen.networks import filters, moves, values


def layer(d, x):
    op = d.pick(
        "CONV_2D", "CONV_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"
    )
    return filters.RECIPES[op](d, op, x)


def _branch(d, x, channels=None):
    """It keeps the height and the width."""
    for _ in range(d.between(0, 2)):
        x = d.pick(
            lambda x: filters.convolution(d, "CONV_2D", x, keeps_size=True),
            lambda x: filters.depthwise(d, "DEPTHWISE_CONV_2D", x, keeps_size=True),
            lambda x: filters.pool(d, "MAX_POOL_2D", x, keeps_size=True),
            lambda x: values.unary(d, d.pick("RELU", "LEAKY_RELU"), x),
        )(x)
    return filters.convolution(d, "CONV_2D", x, channels, keeps_size=True)


def residual(d, x):
    x = d.image(x)
    return values.binary(d, d.pick("ADD", "ADD", "SUB", "MAXIMUM"), _branch(d, x, d.shape_of(x)[3]), x)


def strided_residual(d, x):
    x, channels = d.image(x), d.pick(*filters.CHANNELS)
    long = _branch(d, d.conv(x, d.pick(*filters.CHANNELS), strides=(2, 2)), channels)
    return values.binary(d, "ADD", long, d.conv(x, channels, (1, 1), (2, 2)))


def bottleneck(d, x):
    x = d.bounded(d.image(x), 2000)
    depth = d.shape_of(x)[3]
    wide = filters.depthwise(d, "DEPTHWISE_CONV_2D", d.conv(x, min(4 * depth, 32), (1, 1)), keeps_size=True)
    narrow = d.conv(wide, depth, (1, 1))
    return values.binary(d, "ADD", narrow, x) if d.chance(0.6) else narrow


def branches(d, x):
    x = d.image(x)
    return moves.concatenated(d, [*(_branch(d, x) for _ in range(d.between(1, 3))), *d.pick([], [x])], 3)


def skip(d, x):
    """Down and up again, as in a segmenter."""
    x = d.image(x)
    low = _branch(d, d.conv(x, d.pick(*filters.CHANNELS), strides=(2, 2)), d.shape_of(x)[3])
    low = skip(d, low) if d.chance(0.3) else low
    high = filters.resize(d, d.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), low, d.shape_of(x)[1:3])
    if d.shape_of(high) == d.shape_of(x) and d.chance(0.4):
        return values.binary(d, "ADD", high, x)
    return _branch(d, moves.concatenated(d, [high, x], 3))


def excitation(d, x):
    x = d.image(x)
    gate = d.conv(filters.reduction(d, "MEAN", x, [1, 2]), d.shape_of(x)[3], (1, 1))
    return values.binary(d, "MUL", x, values.unary(d, "LOGISTIC", gate))


def padded(d, x):
    x = moves.pad(d, "PAD", d.image(x), [1, 2])
    form = {"taps": [min(3, length) for length in d.shape_of(x)[1:3]], "strides": d.pick((1, 1), (2, 2))}
    if d.chance(0.2):
        return d.pool("MAX_POOL_2D", x, **form)
    return d.conv(x, 4, padding=VALID, **form) if d.chance(0.5) else d.depthwise(x, padding=VALID, **form)


def channels_first(d, x):
    """As converters leave a model that came from PyTorch."""
    x = moves.transpose(d, "TRANSPOSE", d.image(x), [0, 3, 1, 2])
    for op in d.random.sample(["RELU", "ADD", "MUL", "PAD", "CONCATENATION", "LOGISTIC"], d.between(0, 2)):
        x = (values.RECIPES | moves.RECIPES)[op](d, op, x)
    return layer(d, moves.transpose(d, "TRANSPOSE", x, [0, 2, 3, 1]))


def head(d, x):
    """A classifier whose result is an output. The network goes on from `x`."""
    pooled = d.with_rank(filters.reduction(d, "MEAN", d.image(x), [1, 2]), 2)
    values.unary(d, "SOFTMAX", d.dense(pooled, d.pick(2, 10)))
    return x


BLOCKS = (
    *[layer] * 6,
    residual,
    residual,
    strided_residual,
    bottleneck,
    branches,
    skip,
    excitation,
    padded,
    padded,
    channels_first,
    head,
)
