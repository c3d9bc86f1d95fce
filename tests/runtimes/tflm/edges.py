"""Seeded models at the edges of what the kernels take. About half of them cannot run."""

from math import prod, sqrt

import numpy as np

from engine.formats.tflite.file import ABSENT, Quantization
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import SCALE, Draft
from tests.runtimes.tflm.layer_recipes import WEIGHT_SCALE

NUMBERS = ("float32", "int8", "int16", "int32", "int64", "uint8")
BIAS_POSITIONS = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3, "SVDF": 3}


def edge(op, seed):
    """One operator with daring shapes and options, and half of the time with one more change."""
    d = Draft(f"edge {op} {seed}", is_daring=True)
    types = generate.types_of(op)
    generate.RECIPES[op](d, op, d.pick(*types, *[each for each in types if each == "int8"] * 2))
    _enliven(d)
    if d.between(0, 1):
        d.pick(*CHANGES)(d)
    return d.file()


def lively_network(seed):
    d = Draft(f"lively {seed}")
    generate.add_operators(d, d.pick("int8", "int8", "int8", "int16", "float32"), d.between(2, 6))
    _enliven(d)
    return d.file()


def mixture(seed):
    """Half are one of the operators for which some library has a kernel of its own, and a tenth are networks."""
    d = Draft(f"mixture {seed}")
    if not d.between(0, 9):
        return lively_network(seed)
    return edge(d.pick(*d.pick(list(generate.RECIPES), generate.OPTIMIZED)), seed)


def _enliven(d):
    """Random weights and a zero point, without which many a wrong result would equal the right one."""
    zero_point = d.pick(0, -128, -3, 20)
    for index, tensor in enumerate(d.tensors):
        scaling = tensor.quantization
        if tensor.data is not None and scaling and scaling.scale[0] == WEIGHT_SCALE:
            d.tensors[index] = _random_weights(d, tensor)
        elif scaling and scaling[:2] == ((SCALE,), (0,)) and tensor.dtype == "int8" and tensor.data is None:
            d.tensors[index] = tensor._replace(quantization=Quantization((SCALE,), (zero_point,)))


def _random_weights(d, tensor):
    """They are small enough that few sums saturate."""
    scaling = tensor.quantization
    terms = prod(tensor.shape) / tensor.shape[scaling.axis]
    most = 127 if tensor.dtype == "int4" else min(127, max(2, round(64 / sqrt(terms))))
    data = np.array([d.between(-most, most) for _ in tensor.data], np.int8).tobytes()
    scales = (WEIGHT_SCALE, *(WEIGHT_SCALE * d.pick(0.4, 0.7, 1) for _ in scaling.scale[1:]))
    return tensor._replace(data=data, quantization=scaling._replace(scale=scales))


def _change_operand(d, suits, change):
    operator = d.operators[-1]
    operands = [index for index in operator.inputs + operator.outputs if index != ABSENT and suits(d.tensors[index])]
    if operands:
        index = d.pick(*operands)
        d.tensors[index] = change(d.tensors[index])


def _change_quantization(d, change):
    def is_quantized(tensor):
        return tensor.quantization

    _change_operand(d, is_quantized, lambda tensor: tensor._replace(quantization=change(tensor.quantization)))


def _other_scale(d):
    factor = d.pick(2**-21, 1 / 5000, 1 / 200, 0.3, 3, 100, 300, 2**21)
    _change_quantization(d, lambda old: old._replace(scale=tuple(scale * factor for scale in old.scale)))


def _other_zero_point(d):
    if d.operators[-1].op != "RSQRT":  # whose random inputs would then be negative
        _change_quantization(d, lambda old: old._replace(zero_point=(d.pick(-7, 40),) * len(old.scale)))


def _no_scale(d):
    _change_quantization(d, lambda old: None)


def _other_type(d):
    def retyped(tensor):
        dtype = d.pick(*NUMBERS)
        data = tensor.data and np.frombuffer(tensor.data, tensor.dtype).astype(dtype).tobytes()
        return tensor._replace(dtype=dtype, data=data, quantization=None if dtype == "float32" else tensor.quantization)

    _change_operand(d, lambda tensor: tensor.dtype in NUMBERS, retyped)


def _other_bias(d):
    operator = d.operators[-1]
    position = BIAS_POSITIONS.get(operator.op, len(operator.inputs))
    if operator.inputs[position:][:1] in ((), (ABSENT,)):
        return
    bias = d.tensors[operator.inputs[position]]
    if dtype := d.pick(None, "int16", "int32", "int64"):
        data = np.frombuffer(bias.data, bias.dtype).astype(dtype).tobytes()
        d.tensors[operator.inputs[position]] = bias._replace(dtype=dtype, data=data)
    else:
        rest = operator.inputs[position + 1 :]
        absent = (ABSENT, *rest) if rest else d.pick((), (ABSENT,))
        d.operators[-1] = operator._replace(inputs=(*operator.inputs[:position], *absent))


def _other_option(d):
    operator = d.operators[-1]
    choices = {"fused_activation_function": (0, 1, 2, 3, 4), "depth_multiplier": (0, 1, 2)}
    if names := sorted(choices.keys() & operator.options.keys()):
        name = d.pick(*names)
        d.operators[-1] = operator._replace(options={**operator.options, name: d.pick(*choices[name])})


def _stale_shape(d):
    index = d.pick(*d.operators[-1].outputs)
    if shape := list(d.shape_of(index)):
        axis = d.between(0, len(shape) - 1)
        shape[axis] = 1 if shape[axis] > 1 else 2
        d.tensors[index] = d.tensors[index]._replace(shape=tuple(shape))


CHANGES = (
    *(_other_scale, _other_scale, _other_zero_point, _no_scale, _other_type),
    *(_other_bias, _other_option, _other_option, _stale_shape),
)
