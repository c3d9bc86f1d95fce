"""Seeded chains of the layers that have fast forms, with the shapes and the numbers that those branch on."""

from math import prod

import numpy as np

from engine.formats.tflite.editor import write_file
from tests.codegen.drafts import ACTIVATIONS, SAME, VALID
from tests.codegen.networks import blocks, filters, generate, values
from tests.codegen.networks.network import RandomNetwork

_TAPS = (*[(1, 1)] * 4, *[(3, 3)] * 4, (5, 5), (5, 5), (7, 7), (2, 2), (1, 3), (3, 1), (1, 9), (15, 1), (10, 4), (4, 3))
_STRIDES = (*[(1, 1)] * 5, (2, 2), (2, 2), (2, 1), (1, 2), (3, 3), (4, 4))
_PRODUCTS = 400_000  # at most, in a layer
_ELEMENTS = 12_000
_OTHERS = "ADD SUB MUL MAXIMUM PRELU MAX_POOL_2D AVERAGE_POOL_2D MEAN SOFTMAX LOGISTIC QUANTIZE RESIZE_BILINEAR PAD"


class StrainedNetwork(RandomNetwork):
    def __init__(self, seed, dtype):
        super().__init__(seed, dtype)
        self.share_with_dead_channels = 0.25  # which have huge biases and multipliers of zero

    def weights(self, shape, dtype, axis=0, per_channel=True, gain=1.1):
        made = super().weights(shape, dtype, axis, per_channel, gain)
        if dtype != "int8":
            return made
        tensor, kind = self.tensors[made], self.pick(*["plain"] * 4, "lowest", "rails", "one sign", "coarse")
        numbers, scales = np.frombuffer(tensor.data, np.int8).copy(), np.array(tensor.quantization.scale)
        if kind == "lowest":
            numbers[self.numbers.random(numbers.size) < 0.2] = -128
        elif kind == "rails":
            numbers = np.where(numbers < 0, -128, 127)
        elif kind == "one sign":
            numbers, scales = np.full(numbers.size, self.pick(-128, 127)), scales / (numbers.size / shape[axis]) ** 0.5
        elif kind == "coarse":  # so that multipliers lie around 1
            is_kept = self.numbers.random(numbers.size) < 2 * shape[axis] / numbers.size
            numbers, scales = np.sign(numbers) * is_kept, self.numbers.uniform(0.4, 3, scales.size)
        quantization = tensor.quantization._replace(scale=tuple(np.float32(scales).tolist()))
        self.tensors[made] = tensor._replace(data=numbers.astype(np.int8).tobytes(), quantization=quantization)
        return made


def strained_network(seed):
    """The bytes of a file."""
    d = StrainedNetwork(seed, "int16" if seed % 7 == 6 else "int8")
    for _ in range(3):
        lengths = d.pick(d.pair(1, 14), d.pair(5, 20), (d.between(1, 5), d.between(40, 200)), (d.between(9, 90), 1))
        x = d.new_input(_within((d.pick(*[1] * 7, 2), *lengths, _channels(d)), _ELEMENTS), d.dtype)
        for _ in range(d.between(2, 5)):
            x = _cut(d, d.image(d.typed(x, d.dtype)), _ELEMENTS)
            d.made.append(x)
            y = d.pick(*[_convolution] * 4, *[_depthwise] * 3, _dense, _transposed, _residual, *[_other] * 3)(d, x)
            x = y if d.is_lively(y) else x
    return write_file(d.file())


def _channels(d):
    odd_one = d.pick(1, 3, d.between(1, 8), d.between(100, 520))
    return d.pick(odd_one, odd_one, d.between(1, 70), d.between(1, 70), 8 * d.between(1, 8))


def _within(shape, largest):
    """It keeps the channels."""
    shape = list(shape)
    while prod(shape) > largest and max(shape[:3]) > 1:
        shape[np.argmax(shape[:3])] = max(shape[:3]) * 2 // 3
    return tuple(shape)


def _cut(d, x, largest):
    return d.sliced(x, _within(d.shape_of(x), largest))


def _form(d):
    return {"activation": d.pick(*ACTIVATIONS), "per_channel": d.chance(0.85)}


def _window(d, x, uses):
    """`x` is cut down, since each tap multiplies each of its elements `uses` times."""
    taps, strides, dilations = d.pick(*_TAPS), d.pick(*_STRIDES), d.pick(*filters.DILATIONS)
    taps = [1 if length == 1 and d.chance(0.8) else n for length, n in zip(d.shape_of(x)[1:3], taps, strict=True)]
    x = _cut(d, x, _PRODUCTS * prod(strides) // (uses * prod(taps)))
    fits = all((n - 1) * gap < length for n, gap, length in zip(taps, dilations, d.shape_of(x)[1:3], strict=True))
    padding = d.pick(SAME, SAME, VALID) if fits else SAME
    return x, _form(d) | {"taps": taps, "strides": strides, "dilations": dilations, "padding": padding}


def _convolution(d, x):
    depth = d.shape_of(x)[3]
    groups = d.pick(*[1] * 12, *(each for each in (2, 4) if not depth % each))
    channels = groups * min(_channels(d), max(1, 8000 // depth // groups))
    x, form = _window(d, x, channels)
    return d.conv(x, channels, groups=groups, **form)


def _depthwise(d, x):
    multiplier = d.pick(1, 1, 1, 2, 3, 8) if d.shape_of(x)[3] < 20 else 1
    x, form = _window(d, x, multiplier)
    return d.depthwise(x, multiplier, **form)


def _dense(d, x):
    units, form = _channels(d), _form(d) | {"bias": d.chance(0.8), "per_channel": d.dtype == "int8" and d.chance(0.3)}
    if d.chance(0.5):
        return d.dense(_cut(d, x, _PRODUCTS // units), units, keep_num_dims=True, **form)
    x = _cut(d, x, 60_000 // units)
    return d.dense(x, units, depth=prod(d.shape_of(x)[1:]), **form)


def _transposed(d, x):
    channels, taps = min(_channels(d), 40), d.pick((2, 2), (3, 3), (4, 4), (1, 3))
    x = _cut(d, x, min(_PRODUCTS // (channels * prod(taps)), 1000 * d.shape_of(x)[3] // channels))
    strides, padding = d.pick((2, 2), (2, 2), (1, 1), (1, 2)), d.pick(SAME, VALID)
    return d.transposed(x, channels, taps, strides, padding)


def _residual(d, x):
    if d.chance(0.3):
        return blocks.padded(d, x)
    return values.binary(d, "ADD", x, d.depthwise(x, **_form(d)))


def _other(d, x):
    op = d.pick(*_OTHERS.split())
    return generate.RECIPES[op](d, op, x)


RECIPES = {
    f"wide {name}": lambda d, _, x, make=make: make(d, x)
    for name, make in (
        ("convolution", _convolution),
        ("depthwise", _depthwise),
        ("dense", _dense),
        ("transposed", _transposed),
    )
}
