"""Quantised models that take and give floats, as converters write them unless told otherwise."""

from engine.formats.tflite.editor import write_file
from tests.codegen.drafts import RandomDraft

IMAGE = (1, 24, 20, 3)


def quantized(d, source, dtype="int8"):
    return d.new_result("QUANTIZE", [source], d.shape_of(source), dtype)


def dequantized(d, source):
    return d.result("DEQUANTIZE", [source], d.shape_of(source), "float32")


def classifier(dtype="int8"):
    """Its float input is its peak, and without that a cut helps."""
    d = RandomDraft()
    x = quantized(d, d.input(IMAGE, "float32"), dtype)
    x = d.conv(d.depthwise(d.conv(x, 4)), 4, strides=(2, 2))
    dequantized(d, d.dense(d.reduced("MEAN", x, [1, 2]), 5))
    return write_file(d.file())


def dense():
    """No cut helps it."""
    d = RandomDraft()
    dequantized(d, d.dense(d.dense(quantized(d, d.input((1, 400), "float32")), 8), 3))
    return write_file(d.file())
