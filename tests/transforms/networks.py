"""TensorFlow Lite networks with real weights, built by hand or from a seed."""

import random
from math import prod, sqrt

import numpy as np

from engine.formats.tflite.editor import new_operator, write_file
from engine.formats.tflite.file import FileSubgraph, FileTensor, ModelFile, Quantization

SAME, VALID = 0, 1


class Net:
    """Each method adds an operator and returns its output. Scales are chosen so that few values saturate."""

    def __init__(self, shape, dtype="int8", seed=0):
        self.dtype, self.random = dtype, np.random.default_rng(seed)
        self.tensors, self.operators = [], []
        self.input = self.activation(shape)

    def content(self, *outputs):
        return write_file(self.file(*outputs))

    def file(self, *outputs):
        return ModelFile(tuple(self.tensors), (FileSubgraph("main", 0, (self.input,), outputs, tuple(self.operators)),))

    def shape(self, x):
        return self.tensors[x].shape

    def add_tensor(self, shape, dtype, data=None, quantization=None):
        self.tensors.append(FileTensor(f"x{len(self.tensors)}", tuple(map(int, shape)), dtype, data, quantization))
        return len(self.tensors) - 1

    def activation(self, shape, like=None):
        scale = float(np.float32(self.random.uniform(0.03, 0.05)))
        quantization = {
            "int8": Quantization((scale,), (int(self.random.integers(-30, 30)),)),
            "int16": Quantization((scale / 256,), (0,)),
        }.get(self.dtype)
        return self.add_tensor(
            shape, self.dtype, None, quantization if like is None else self.tensors[like].quantization
        )

    def probabilities(self):
        """A tensor that is quantized as the int8 output of SOFTMAX must be."""
        return self.add_tensor((1,), "int8", None, Quantization((1 / 256,), (-128,)))

    def integers(self, values):
        values = np.array(values, "<i4")
        return self.add_tensor(values.shape, "int32", values.tobytes())

    def constant(self, shape):
        index = self.activation(shape)
        reach = {"int8": 60, "int16": 15000, "float32": 1}[self.dtype]
        data = self.random.uniform(-reach, reach, shape).astype(self.dtype).tobytes()
        self.tensors[index] = self.tensors[index]._replace(data=data)
        return index

    def weights(self, x, shape, axis):
        """A filter and a bias, with a scale for each channel."""
        channels, spread = shape[axis], sqrt(prod(shape) / shape[axis])
        if self.dtype == "float32":
            values = [self.random.normal(0, 1 / spread, shape), self.random.normal(0, 0.1, channels)]
            return [self.add_tensor(each.shape, "float32", each.astype("<f4").tobytes()) for each in values]
        scales, zeros = (self.random.uniform(0.6, 1.2, channels) / (73 * spread)).astype("f4"), (0,) * channels
        taps = self.random.integers(-127, 128, shape).astype("i1").tobytes()
        bias_type = "int32" if self.dtype == "int8" else "int64"
        bias = self.random.integers(-500, 500, channels).astype(bias_type).tobytes()
        bias_scales = tuple((scales * np.float32(self.tensors[x].quantization.scale[0])).tolist())
        return [
            self.add_tensor(shape, "int8", taps, Quantization(tuple(scales.tolist()), zeros, axis)),
            self.add_tensor([channels], bias_type, bias, Quantization(bias_scales, zeros)),
        ]

    def apply(self, op, inputs, shape=None, like=None, **options):
        output = self.activation(self.shape(inputs[0]) if shape is None else shape, like)
        self.operators.append(new_operator(op, inputs, [output], **options))
        return output

    def _slid(self, x, channels, taps, stride, dilation, padding):
        batch, *lengths, _ = self.shape(x)
        lost = [(k - 1) * d * padding for k, d in zip(taps, dilation, strict=True)]
        lengths = [-((each - n) // s) for n, each, s in zip(lengths, lost, stride, strict=True)]
        return (batch, *lengths, channels), {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}

    def conv(self, x, channels, taps=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, activation=0):
        shape, options = self._slid(x, channels, taps, stride, dilation, padding)
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
        weights = self.weights(x, (channels, *taps, self.shape(x)[3]), 0)
        return self.apply("CONV_2D", [x, *weights], shape, fused_activation_function=activation, **options)

    def depthwise(self, x, taps=(3, 3), stride=(1, 1), dilation=(1, 1), padding=SAME, copies=1):
        shape, options = self._slid(x, self.shape(x)[3] * copies, taps, stride, dilation, padding)
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1], "depth_multiplier": copies}
        return self.apply("DEPTHWISE_CONV_2D", [x, *self.weights(x, (1, *taps, shape[3]), 3)], shape, **options)

    def pool(self, op, x, taps=(2, 2), stride=(2, 2), padding=SAME):
        shape, options = self._slid(x, self.shape(x)[3], taps, stride, (1, 1), padding)
        return self.apply(op, [x], shape, x, filter_height=taps[0], filter_width=taps[1], **options)

    def transposed(self, x, channels, taps=(3, 3), stride=(2, 2), padding=SAME):
        batch, *lengths, depth = self.shape(x)
        lengths = [n * s + max(k - s, 0) * padding for n, k, s in zip(lengths, taps, stride, strict=True)]
        shape, (taps, bias) = (batch, *lengths, channels), self.weights(x, (channels, *taps, depth), 0)
        inputs = [self.integers(shape), taps, x, bias]
        return self.apply("TRANSPOSE_CONV", inputs, shape, padding=padding, stride_h=stride[0], stride_w=stride[1])

    def pad(self, x, rows=(1, 1), columns=(1, 1), channels=(0, 0), op="PAD", **options):
        amounts = [(0, 0), rows, columns, channels]
        shape = [n + sum(each) for n, each in zip(self.shape(x), amounts, strict=True)]
        return self.apply(op, [x, self.integers(amounts)], shape, x, **options)

    def resize(self, op, x, size, **options):
        return self.apply(op, [x, self.integers(size)], (self.shape(x)[0], *size, self.shape(x)[3]), x, **options)

    def concat(self, pieces, axis=3):
        for piece in pieces[1:]:  # they must have just been written, by operators that take any scale
            self.tensors[piece] = self.tensors[piece]._replace(quantization=self.tensors[pieces[0]].quantization)
        shape = list(self.shape(pieces[0]))
        shape[axis] = sum(self.shape(piece)[axis] for piece in pieces)
        return self.apply("CONCATENATION", pieces, shape, pieces[0], axis=axis)

    def mean(self, x, axes=(1, 2), op="MEAN", keep_dims=True):
        shape = [1 if at in axes else n for at, n in enumerate(self.shape(x)) if keep_dims or at not in axes]
        return self.apply(op, [x, self.integers(axes)], shape, None if op == "MEAN" else x, keep_dims=keep_dims)

    def reshape(self, x, shape):
        return self.apply("RESHAPE", [x, self.integers(shape)], shape, x)

    def dense(self, x, units):
        shape = (*self.shape(x)[:-1], units)
        return self.apply(
            "FULLY_CONNECTED", [x, *self.weights(x, (units, self.shape(x)[-1]), 0)], shape, keep_num_dims=True
        )


def bottleneck(size=32, dtype="int8"):
    """A narrow image, made wide and narrow again: the case that stripes are for."""
    net = Net((1, size, size, 3), dtype)
    wide = net.conv(net.depthwise(net.conv(net.input, 24)), 24, (1, 1))
    return net.content(net.mean(net.conv(net.depthwise(wide, stride=(2, 2)), 8, (1, 1))))


def classifier(size):
    """Seven operators, as at the start of a MobileNet."""
    net = Net((1, size, size, 3))
    x = net.conv(net.depthwise(net.conv(net.input, 16, stride=(2, 2))), 32, (1, 1))
    return net.content(net.dense(net.mean(net.conv(net.depthwise(x, stride=(2, 2)), 32, (1, 1))), 4))


def residual_blocks(count, size):
    """Four operators in each, and two around them. All blocks need the same, so each must be cut for any gain."""
    net = Net((1, size, size, 3))
    x = net.conv(net.input, 8)
    for _ in range(count):
        x = net.apply("ADD", [x, net.conv(net.depthwise(net.conv(x, 32, (1, 1))), 8, (1, 1))])
    return net.content(net.mean(x))


class RandomNet(Net):
    """Odd sizes, strides, dilations, both paddings and branches."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        rows = 1 if dice.random() < 0.06 else dice.randint(9, 36)
        shape = (1 + (dice.random() < 0.04), rows, dice.randint(9, 36) * (8 if rows == 1 else 1), dice.randint(1, 4))
        super().__init__(shape, dice.choice(["int8", "int8", "int8", "int16", "float32"]), seed)
        x = self.conv(self.input, dice.choice([8, 12, 16, 19, 24, 32]), **self.window(self.input))
        self.outputs = []
        blocks = [self.convolve] * 3 + [self.separate, self.pooled, self.residual, self.branches, self.padded] * 2
        blocks += [self.enlarged, self.enlarged, self.pointwise, self.pointwise, self.rearranged, self.side_output]
        for _ in range(dice.randint(2, 5)):
            x = dice.choice(blocks)(x)
        self.outputs.append(self.ending(x))

    def model(self):
        return self.content(*dict.fromkeys(self.outputs))

    def window(self, x, *, keeps_size=False, dilates=True):
        dice, lengths = self.dice, self.shape(x)[1:3]

        def pair(choices):
            first = dice.choice(choices)
            return first, first if dice.random() < 0.6 else dice.choice(choices)

        taps = tuple(min(k, n) for k, n in zip(pair([1, 2, 3, 3, 3, 4, 5]), lengths, strict=True))
        stride = (1, 1) if keeps_size or max(lengths) < 8 else pair([1, 1, 1, 2, 2, 3])
        dilation = pair([1, 1, 1, 2, 3]) if dilates and stride == (1, 1) else (1, 1)
        fits = all((k - 1) * d < n for k, d, n in zip(taps, dilation, lengths, strict=True))
        padding = dice.choice([SAME, VALID]) if fits and not keeps_size else SAME
        return {"taps": taps, "stride": stride, "padding": padding} | ({"dilation": dilation} if dilates else {})

    def width(self):
        return self.dice.choice([3, 4, 7, 8, 16, 20, 24, 32])

    def convolve(self, x):
        return self.conv(x, self.width(), **self.window(x), activation=self.dice.choice([0, 1]))

    def separate(self, x):
        copies = self.dice.choice([1, 1, 2, 3]) if self.shape(x)[3] <= 16 else 1
        return self.conv(self.depthwise(x, **self.window(x), copies=copies), self.width(), (1, 1))

    def pooled(self, x):
        return self.pool(self.dice.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), x, **self.window(x, dilates=False))

    def residual(self, x):
        wide = self.depthwise(self.conv(x, self.width(), (1, 1)), **self.window(x, keeps_size=True))
        narrow = self.conv(wide, self.shape(x)[3], **self.window(x, keeps_size=True))
        return self.apply(self.dice.choice(["ADD", "ADD", "SUB"]), self.dice.sample([x, narrow], 2))

    def branches(self, x):
        axis, width = self.dice.choice([3, 3, 3, 1, 2]), self.width()
        ends = [self.conv(x, width, **self.window(x, keeps_size=True)) for _ in range(self.dice.randint(2, 3))]
        return self.concat(ends, axis)

    def padded(self, x):
        dice = self.dice
        rows, columns = ((1, 1), (1, 1)) if dice.random() < 0.5 else [dice.choices(range(3), k=2) for _ in range(2)]
        if dice.random() < 0.25 and min(self.shape(x)[1:3]) > 2 and self.dtype != "int16":
            return self.pad(x, rows, columns, op="MIRROR_PAD", mode=dice.randint(0, 1))
        x = self.pad(x, rows, columns, (0, dice.choice([0, 0, 0, 4])))
        stride = dice.choice([(1, 1), (2, 2)])
        return self.depthwise(x, stride=stride, padding=VALID) if min(self.shape(x)[1:3]) > 2 else x

    def enlarged(self, x):
        dice, (_, rows, columns, _) = self.dice, self.shape(x)
        if rows * columns > 400:
            return self.pooled(x)
        kind = dice.choice(["TRANSPOSE_CONV", "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
        if kind == "TRANSPOSE_CONV":
            taps, stride = dice.choices([2, 3, 4], k=2), dice.choices([1, 2, 2, 3], k=2)
            return self.transposed(x, self.width(), taps, stride, dice.choice([SAME, VALID]))
        size = [max(1, int(n * dice.choice([2, 2, 2, 3, 4, 1.5, 0.5]))) for n in (rows, columns)]
        options = dice.choice([{}, {"half_pixel_centers": True}, {"half_pixel_centers": True}, {"align_corners": True}])
        return self.resize("RESIZE_NEAREST_NEIGHBOR" if self.dtype == "int16" else kind, x, size, **options)

    def pointwise(self, x):
        dice, (_, rows, columns, channels) = self.dice, self.shape(x)
        op = dice.choice(["ADD", "MUL", "SUB", "gate", "RELU", "LEAKY_RELU", "HARD_SWISH", "MAXIMUM", "dense"])
        if op == "gate":
            return self.apply("MUL", [x, self.conv(self.mean(x), channels, (1, 1))])
        if op == "dense":
            return self.dense(x, self.width())
        if op in ("ADD", "MUL", "SUB", "MAXIMUM"):
            shape = dice.choice([(channels,), (1,), (1, 1, columns, channels), (1, rows, 1, 1), self.shape(x)])
            return self.apply(op, [x, self.constant(shape)])
        if op == "LEAKY_RELU" or self.dtype == "int16":
            return self.apply("LEAKY_RELU", [x], alpha=0.2)
        return self.apply(op, [x])

    def rearranged(self, x):
        batch, rows, columns, channels = self.shape(x)
        kind = self.dice.choice(["transpose", "reshape", "split", "slice", "blocks"])
        if kind == "reshape":
            return self.reshape(self.reshape(x, (batch, rows, columns * channels)), self.shape(x))
        if kind == "split" and not channels % 2:
            halves = [self.activation((batch, rows, columns, channels // 2), x) for _ in range(2)]
            self.operators.append(new_operator("SPLIT", [self.integers(3), x], halves, num_splits=2))
            return self.apply("ADD", [halves[0], self.depthwise(halves[1])])
        if kind == "slice" and channels > 1:
            limits = [self.integers(each) for each in ((0, 0, 0, 1), self.shape(x), (1, 1, 1, 1))]
            return self.apply("STRIDED_SLICE", [x, *limits], (batch, rows, columns, channels - 1), x)
        if kind == "blocks" and not channels % 4 and self.dtype != "int16":
            return self.apply("DEPTH_TO_SPACE", [x], (batch, 2 * rows, 2 * columns, channels // 4), x, block_size=2)
        return self.apply("TRANSPOSE", [x, self.integers((0, 2, 1, 3))], (batch, columns, rows, channels), x)

    def side_output(self, x):
        self.outputs.append(self.conv(x, 2, **self.window(x)))
        return self.convolve(x)

    def ending(self, x):
        kind = self.dice.choice(["MEAN", "AVERAGE_POOL_2D", "MAX_POOL_2D", "image", "image", "image"])
        if kind == "image":
            return self.conv(x, self.dice.randint(1, 4), **self.window(x))
        x = self.conv(x, 32, (1, 1))
        if kind == "MEAN":
            return self.mean(x, keep_dims=self.dice.random() < 0.5)
        return self.pool(kind, x, self.shape(x)[1:3], (1, 1), VALID)
