"""Models with random weights and quantisation, whose results stay mostly off the rails."""

from math import prod, sqrt

import numpy as np

from engine.formats.tflite.file import ABSENT, FileTensor, Quantization
from tests.runtimes.tflm.draft import Draft

TYPES = ("int8", "int16", "float32")
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = ACTIVATIONS = range(4)
STEPS = {"int8": 128, "uint8": 128, "int16": 32768}  # from the middle of a type to its end


class RandomDraft(Draft):
    """`new_input`, `new_constant` and `new_result` make tensors that hold real values up to about `extent`."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)

    def scaling(self, dtype, extent=4.0):
        """A random `scale` and `zero`, as keywords for `tensor`, `input` or `result`."""
        if dtype not in STEPS:
            return {"scale": None, "zero": 0}
        scale = float(np.float32(extent / STEPS[dtype] * self.random.uniform(0.7, 1.4)))
        zero = 0 if dtype == "int16" else self.pick(-128, 0, *(self.between(-60, 60) for _ in range(4)))
        return {"scale": scale, "zero": zero + 128 if dtype == "uint8" else zero}

    def scaling_of(self, tensor):
        """For a result that must be quantised as its input is."""
        quantization = self.tensors[tensor].quantization
        if not quantization:
            return {"scale": None, "zero": 0}
        return {"scale": quantization.scale[0], "zero": quantization.zero_point[0]}

    def dtype_of(self, tensor):
        return self.tensors[tensor].dtype

    def extent_of(self, tensor):
        dtype, scale = self.dtype_of(tensor), self.scaling_of(tensor)["scale"]
        return scale * STEPS[dtype] if scale and dtype in STEPS else 4.0

    def new_input(self, shape, dtype, extent=4.0):
        return self.input(shape, dtype, **self.scaling(dtype, extent))

    def new_constant(self, shape, dtype, extent=4.0):
        """Quantised as a computed tensor is."""
        return self.tensor(shape, dtype, data=self.noise(shape, dtype).tobytes(), **self.scaling(dtype, extent))

    def new_result(self, op, inputs, shape, dtype, extent=4.0, **options):
        return self.result(op, inputs, shape, dtype, **self.scaling(dtype, extent), **options)

    def result_like(self, op, inputs, shape, **options):
        """With the type and the quantisation of the first input."""
        return self.result(op, inputs, shape, self.dtype_of(inputs[0]), **self.scaling_of(inputs[0]), **options)

    def noise(self, shape, dtype):
        if dtype == "float32":
            return self.numbers.standard_normal(shape).astype(dtype)
        if dtype == "bool":
            return self.numbers.integers(0, 2, shape).astype(dtype)
        limits = np.iinfo(dtype if dtype in STEPS else "int16")
        return self.numbers.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)

    def stored(self, values, scales=(), axis=0, dtype=None):
        """A constant with these values, and with these scales and zero points of 0."""
        scales = tuple(np.float32(scales).tolist())
        quantization = Quantization(scales, (0,) * len(scales), axis) if scales else None
        data = values.tobytes()
        if dtype == "int4":
            nibbles = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
            data = (nibbles[::2] | nibbles[1::2] << 4).tobytes()
        name = f"t{len(self.tensors)}"
        self.tensors.append(
            FileTensor(name, values.shape, dtype or values.dtype.name, quantization=quantization, data=data)
        )
        return len(self.tensors) - 1

    def weights(self, shape, dtype, axis=0, per_channel=True, gain=0.5):
        """`axis` counts the outputs. A sum over the other axes has about `gain` times the spread of its inputs."""
        spread = gain / sqrt(prod(shape) / shape[axis])
        if dtype == "float32":
            return self.stored(self.noise(shape, dtype) * np.float32(spread))
        most = {"int4": 7, "int8": 127, "int16": 32767}[dtype]
        values = self.numbers.integers(-most, most, shape, endpoint=True).astype(dtype.replace("int4", "int8"))
        scales = spread * sqrt(3) / most * self.numbers.uniform(0.5, 1.5, shape[axis] if per_channel else 1)
        return self.stored(values, scales, axis if per_channel else 0, dtype)

    def bias(self, source, weights, count, dtype=None):
        """Of the type that converters give it, unless `dtype` is another."""
        reals = self.numbers.standard_normal(count) * self.extent_of(source) / 8
        if self.dtype_of(source) == "float32":
            return self.stored(reals.astype("float32"))
        scales = self.scaling_of(source)["scale"] * np.array(self.tensors[weights].quantization.scale)
        dtype = dtype or ("int64" if self.dtype_of(source) == "int16" else "int32")
        return self.stored((reals / scales).astype(dtype), scales)

    def parameters(self, source, shape, axis=0, bias=True, per_channel=True, weight_type="int8"):
        """Weights and a bias for `source`. `bias` is True, False or a type."""
        dtype = "float32" if self.dtype_of(source) == "float32" else weight_type
        weights = self.weights(shape, dtype, axis, per_channel)
        return [weights, self.bias(source, weights, shape[axis], None if bias is True else bias) if bias else ABSENT]

    def conv(self, source, channels, taps=(3, 3), strides=(1, 1), dilations=(1, 1), padding=SAME, groups=1, **form):
        """`form` is `activation` and the keywords of `parameters`."""
        shape = (channels, *taps, self.shape_of(source)[3] // groups)
        return self._filtered("CONV_2D", source, shape, 0, strides, dilations, padding, **form)

    def depthwise(self, source, multiplier=1, taps=(3, 3), strides=(1, 1), dilations=(1, 1), padding=SAME, **form):
        shape = (1, *taps, self.shape_of(source)[3] * multiplier)
        return self._filtered("DEPTHWISE_CONV_2D", source, shape, 3, strides, dilations, padding, **form)

    def transposed(self, source, channels, taps=(3, 3), strides=(2, 2), padding=SAME, extra=(0, 0), **form):
        """`extra` rows and columns, fewer than a stride, are added to the least output that fits."""
        batch, *lengths, depth = self.shape_of(source)
        ends = [(1 if padding == SAME else count) + more for count, more in zip(taps, extra, strict=True)]
        made = (batch, *((lengths[at] - 1) * strides[at] + ends[at] for at in (0, 1)), channels)
        options = {"stride_h": strides[0], "stride_w": strides[1], "padding": padding}
        options["fused_activation_function"] = form.pop("activation", NONE)
        weights, bias = self.parameters(source, (channels, *taps, depth), **form)
        inputs = [self.ints(made), weights, source, *([] if bias == ABSENT else [bias])]
        return self.new_result("TRANSPOSE_CONV", inputs, made, self.dtype_of(source), self.extent_of(source), **options)

    def dense(self, source, units, depth=None, keep_num_dims=False, activation=NONE, per_channel=False, **form):
        shape = self.shape_of(source)
        depth = depth or shape[-1]
        inputs = [source, *self.parameters(source, (units, depth), per_channel=per_channel, **form)]
        made = (*shape[:-1], units) if keep_num_dims else (prod(shape) // depth, units)
        options = {"keep_num_dims": keep_num_dims, "fused_activation_function": activation}
        return self.new_result(
            "FULLY_CONNECTED", inputs, made, self.dtype_of(source), self.extent_of(source), **options
        )

    def pool(self, op, source, taps=(2, 2), strides=(2, 2), padding=VALID, activation=NONE):
        batch, *lengths, channels = self.shape_of(source)
        options = {"filter_height": taps[0], "filter_width": taps[1], "stride_h": strides[0], "stride_w": strides[1]}
        shape = (batch, *positions(lengths, taps, strides, (1, 1), padding), channels)
        return self.result_like(op, [source], shape, padding=padding, fused_activation_function=activation, **options)

    def reduced(self, op, source, axes, keep_dims=False, dtype=None):
        """`dtype` is that of the indices which ARG_MAX and ARG_MIN give."""
        shape = self.shape_of(source)
        gone = {axis % len(shape) for axis in axes}
        made = [1 if axis in gone else length for axis, length in enumerate(shape) if keep_dims or axis not in gone]
        inputs = [source, self.ints(axes)]
        if op in ("ARG_MAX", "ARG_MIN"):
            return self.result(op, inputs, made, dtype or "int32", output_type=4 if dtype == "int64" else 2)
        if op not in ("MEAN", "SUM"):
            return self.result_like(op, inputs, made, keep_dims=keep_dims)
        extent = self.extent_of(source) * (1 if op == "MEAN" else prod(shape) / prod(made))
        return self.new_result(op, inputs, made, self.dtype_of(source), extent, keep_dims=keep_dims)

    def resized(self, op, source, size, **options):
        batch, _, _, channels = self.shape_of(source)
        return self.result_like(op, [source, self.ints(size)], (batch, *size, channels), **options)

    def image(self, dtype, least=1, most=9, channels=None):
        """A new input of a random shape, which is sometimes a sequence."""
        lengths = [self.pick(least, *(self.between(least, most) for _ in range(4))) for _ in range(2)]
        return self.new_input((self.pick(1, 1, 2), *lengths, channels or self.pick(1, 2, 3, 4, 9, 18)), dtype)

    def pair(self, least, most):
        return self.between(least, most), self.between(least, most)

    def _filtered(self, op, source, shape, axis, strides, dilations, padding, activation=NONE, **form):
        batch, *lengths, depth = self.shape_of(source)
        options = {"stride_h": strides[0], "stride_w": strides[1], "padding": padding}
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
        options |= {"fused_activation_function": activation}
        if op == "DEPTHWISE_CONV_2D":
            options["depth_multiplier"] = shape[3] // depth
        made = (batch, *positions(lengths, shape[1:3], strides, dilations, padding), shape[axis])
        inputs = [source, *(each for each in self.parameters(source, shape, axis, **form) if each != ABSENT)]
        return self.new_result(op, inputs, made, self.dtype_of(source), self.extent_of(source), **options)


def positions(lengths, taps, strides, dilations, padding):
    """The height and the width of a windowed operator's output."""
    spans = [1 if padding == SAME else (count - 1) * step + 1 for count, step in zip(taps, dilations, strict=True)]
    return [(length - span) // stride + 1 for length, span, stride in zip(lengths, spans, strides, strict=True)]
