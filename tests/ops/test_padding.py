from dataclasses import replace

import numpy as np
import pytest

from engine.ops.operator import Operand, Operator, Quantization
from engine.ops.padding import padded_shape, paddings_of, windows_through
from engine.ops.window import Window

SCALE = Quantization((0.5,), (-3,))
IMAGE = Operand("x", (1, 6, 6, 2), "int8", SCALE)
AROUND = ((0, 0), (1, 2), (0, 1), (0, 0))


def constant(values, dtype):
    array = np.array(values, dtype)
    return Operand("c", array.shape, dtype, data=array.tobytes())


def pad(paddings=AROUND, *filler, source=IMAGE, kind="PAD"):
    padded = replace(IMAGE, name="padded", shape=padded_shape(IMAGE.shape, paddings))
    return Operator("pad", kind, (source, constant(paddings, "int32"), *filler), (padded,))


def reader(kind="CONV_2D"):
    return Operator("reader", kind, (), (), windows=(Window(3, 2, before=1), Window(3)))


@pytest.mark.parametrize("padding", [pad(), pad(AROUND, constant(-3, "int8"), kind="PADV2")])
def test_a_convolution_adds_the_padding_to_its_own(padding):
    assert windows_through(padding, reader()) == (Window(3, 2, before=2, after=2), Window(3, after=1))


@pytest.mark.parametrize(
    "padding",
    [
        pad(((0, 0), (1, 1), (1, 1), (0, 2))),
        pad(((0, 0), (-1, 1), (1, 1), (0, 0))),
        pad(AROUND, constant(0, "int8"), kind="PADV2"),
        pad(kind="MIRROR_PAD"),
        pad(source=replace(IMAGE, quantization=Quantization((0.5,), (0,)))),
        pad(source=replace(IMAGE, is_variable=True)),
    ],
    ids=["channels", "negative", "not the zero point", "mirror", "another zero point", "variable"],
)
def test_other_padding_stays(padding):
    assert windows_through(padding, reader()) is None


def test_a_pool_would_not_count_the_padding():
    assert windows_through(pad(), reader("AVERAGE_POOL_2D")) is None


def test_paddings_must_be_constant_and_give_the_output():
    assert paddings_of(pad()) == AROUND
    assert paddings_of(replace(pad(), outputs=(IMAGE,))) is None
    assert paddings_of(replace(pad(), inputs=(IMAGE, Operand("p", (4, 2), "int32")))) is None
