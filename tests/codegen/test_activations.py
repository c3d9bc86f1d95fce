"""Functions of one value, on every input that a quantised type has."""

import numpy as np
import pytest

from tests.codegen.drafts import STEPS
from tests.codegen.every_value import EveryValue, assert_as_litert
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

FIXED_OUTPUTS = {
    ("LOGISTIC", "int8"): {"scale": 1 / 256, "zero": -128},
    ("TANH", "int8"): {"scale": 1 / 128, "zero": 0},
    ("LOGISTIC", "int16"): {"scale": 1 / 32768, "zero": 0},
    ("TANH", "int16"): {"scale": 1 / 32768, "zero": 0},
}
ROUNDINGS = ("FLOOR", "CEIL", "ROUND")
IN_MICRO = {
    "int8": ("RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "HARD_SWISH", "ELU", "ABS", "RSQRT"),
    "int16": ("RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "ABS"),
}
IN_MICRO["float32"] = (*IN_MICRO["int8"], "NEG", "EXP", "LOG", "SQRT", "SQUARE", "SIN", "COS", *ROUNDINGS)
ONLY_IN_LITERT = {
    "int8": ("RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "GELU", "EXP", "LOG", "SQRT"),
    "int16": ("GELU", "EXP", "LOG", "RSQRT"),
    "float32": ("RELU_N1_TO_1", "RELU_0_TO_1", "GELU"),
}
COUNTS = {"int8": 12, "int16": 4, "float32": 2}


def add_function(draft, op, dtype, position, in_micro=True):
    scaling = draft.any_scaling(dtype, most=10 if op == "EXP" else 100)
    source = draft.every(dtype, scaling["zero"] if op in ("SQRT", "RSQRT") and dtype != "float32" else None, **scaling)
    extent = draft.extent_of(source)
    extent = {"EXP": np.exp(extent), "LOG": 6, "SQRT": np.sqrt(extent), "RSQRT": 5 / np.sqrt(extent)}.get(op, extent)
    made = FIXED_OUTPUTS.get((op, dtype)) or draft.any_scaling(dtype, extent / 3, extent * 2)
    options = {
        "LEAKY_RELU": {"alpha": draft.pick(0.01, 0.2, 0.3, 0.0, 1.5, -0.5)},
        "GELU": {"approximate": bool(position % 2)},
    }
    made = scaling if (op == "RELU6" and in_micro) or (op in ("RELU", "ABS") and not position) else made
    draft.result(op, [source], draft.shape_of(source), dtype, **made, **options.get(op, {}))


def draft_of(ops, dtype, seed=0):
    draft = EveryValue(seed)
    for op in ops:
        for position in range(COUNTS[dtype]):
            add_function(draft, op, dtype, position, ops is IN_MICRO[dtype])
    return draft


@pytest.mark.parametrize("dtype", IN_MICRO)
def test_functions_equal_the_interpreters(dtype):
    draft = draft_of(IN_MICRO[dtype], dtype)
    assert_exact(draft.file(), draft.feeds())


@pytest.mark.parametrize("dtype", ONLY_IN_LITERT)
def test_other_functions_equal_litert(dtype):
    draft = draft_of(ONLY_IN_LITERT[dtype], dtype)
    assert_as_litert(draft.file(), draft.feeds())


def test_int16_scales_at_and_near_powers_of_two():
    draft = EveryValue()
    for scale in (2**-13, 2**-12, 2**-12 * 1.0005, 2**-12 * 1.001, 2**-11, 2**-11 * 0.9995, 2**-10, 2**-26, 2.5):
        source = draft.every("int16", scale=scale)
        for op in ("LOGISTIC", "TANH"):
            draft.result(op, [source], draft.shape_of(source), "int16", 1 / 32768)
    assert_exact(draft.file(), draft.feeds())


def test_extreme_int8_scales():
    draft = EveryValue()
    for scale in (2**-26, 1e-5, 0.5, 3, 7.9, 8, 15, 16, 1000):
        source = draft.every("int8", scale=scale, zero=5)
        for op in ("LOGISTIC", "TANH"):
            draft.result(op, [source], (1, 16, 16), "int8", **FIXED_OUTPUTS[op, "int8"])
    assert_exact(draft.file(), draft.feeds())


def test_abs_of_plain_int16():
    draft = EveryValue()
    source = draft.every("int16", -32767, scale=None)
    draft.result("ABS", [source], draft.shape_of(source), "int16", None)
    assert_exact(draft.file(), draft.feeds())


def test_the_inverse_root_of_a_negative_value_is_the_greatest():
    draft = EveryValue()
    draft.result("RSQRT", [draft.fed(np.array([-128, -1, 0, 16], "int8"), scale=0.25)], (4,), "int8", 0.01)
    assert outputs_of(plan_of(draft.file()), draft.feeds())[0][0].tolist() == [127, 127, 127, 50]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_the_output_lies_on_the_input(dtype):
    draft = EveryValue()
    source = draft.every(dtype, **draft.scaling(dtype))
    draft.result("TANH", [source], draft.shape_of(source), dtype, 1 / STEPS[dtype])
    assert assert_exact(draft.file(), draft.feeds()).ram.total == draft.feed[0].nbytes


@pytest.mark.parametrize(
    ("op", "dtype", "scale", "cause"),
    [
        ("TANH", "int8", 0.02, "the scale 1/128"),
        ("LOGISTIC", "int16", 0.02, "the scale 1/32768"),
        ("HARD_SWISH", "int16", 0.02, "of int16, where it takes int8 or float32"),
        ("HARD_SWISH", "int8", 1e-6, "too far apart"),
        ("LEAKY_RELU", "int8", float("nan"), "not a positive number"),
        ("LOGISTIC", "uint8", 0.02, "convert the model again, to int8"),
        ("SIN", "int32", None, "of int32"),
    ],
)
def test_refusals(op, dtype, scale, cause):
    draft = EveryValue()
    draft.result(op, [draft.input((1, 4), dtype)], (1, 4), dtype, scale)
    assert cause in refusal(draft.file())
