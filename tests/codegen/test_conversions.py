"""QUANTIZE, DEQUANTIZE and CAST."""

import numpy as np
import pytest

from tests.codegen.drafts import RandomDraft
from tests.codegen.every_value import EveryValue, assert_as_litert
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

REQUANTIZED = {
    "int8": ("int8", "uint8", "int16", "int32"),
    "uint8": ("int8",),
    "int16": ("int8", "int16", "int32"),
    "int32": ("int8", "int16"),
}


def test_every_value_is_requantized_and_dequantized():
    draft = EveryValue()
    for dtype, targets in REQUANTIZED.items():
        for _ in range(4):
            scaling = {"scale": 0.001, "zero": draft.between(-9, 9)} if dtype == "int32" else draft.any_scaling(dtype)
            source = draft.every(dtype, **scaling)
            for target in targets:
                scale = scaling["scale"] * draft.pick(1, 0.5, 2, 256, 1 / 256, draft.random.uniform(0.01, 5))
                zero = draft.between(0, 255) if target == "uint8" else draft.between(-128, 127)
                draft.result("QUANTIZE", [source], draft.shape_of(source), target, scale, zero)
            if dtype != "int32":
                draft.result("DEQUANTIZE", [source], draft.shape_of(source), "float32")
    draft.result("QUANTIZE", [draft.every("uint8", scale=0.5, zero=128)], (1, 16, 16), "int8", 0.5, 0)
    assert_exact(draft.file(), draft.feeds())


def test_floats_round_as_the_reference_does_at_and_beside_halves():
    draft = RandomDraft()
    halves = np.arange(-300, 300, dtype="float32") / 8
    feed = np.stack([halves, np.nextafter(halves, -np.inf), np.nextafter(halves, np.inf), halves * 1234.5])
    source = draft.input(feed.shape, "float32")
    for dtype in ("int8", "int16"):
        for scale, zero in ((0.25, 0), (0.25, -128), (0.1, 127), (0.0007, 3)):
            draft.result("QUANTIZE", [source], feed.shape, dtype, scale, zero)
    assert_exact(draft.file(), [[feed]])


def test_floats_become_uint8_as_in_litert():
    draft = RandomDraft()
    draft.new_result("QUANTIZE", [draft.input((3, 50), "float32")], (3, 50), "uint8", 2)
    assert_as_litert(draft.file(), [[draft.noise((3, 50), "float32")]])


def test_floats_beyond_every_integer_saturate():
    draft = RandomDraft()
    source = draft.input((5,), "float32")
    draft.result("QUANTIZE", [source], (5,), "int8", 0.01, 7)
    for dtype in ("int32", "int64"):
        draft.result("CAST", [source], (5,), dtype)
    feed = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38], "float32")
    ((quantized, narrow, wide),) = outputs_of(plan_of(draft.file()), [[feed]])
    assert quantized.tolist() == [7, 127, -128, 127, -128]
    assert narrow.tolist() == [0, *(2**31 - 1, -(2**31)) * 2]
    assert wide.tolist() == [0, *(2**63 - 1, -(2**63)) * 2]


def test_casts():
    draft = RandomDraft()
    for dtype in ("int8", "int16", "int32", "float32", "bool"):
        source = draft.input((2, 3, 20), dtype, scale=None)
        for target in ("int8", "int16", "int32", "float32"):
            draft.result("CAST", [source], (2, 3, 20), target, None)
    assert_exact(draft.file())


def test_casts_that_only_litert_has():
    draft, feed = RandomDraft(), []
    for dtype in ("uint8", "int64", "float32"):
        source = draft.input((2, 30), dtype, scale=None)
        feed.append((draft.numbers.integers(0, 4, (2, 30)) * 70.7).astype(dtype))
        for target in ("uint8", "int64", "float32", "bool"):
            draft.result("CAST", [source], (2, 30), target, None)
    assert_as_litert(draft.file(), [feed])


@pytest.mark.parametrize(
    ("op", "dtype", "target", "shape", "scale", "cause"),
    [
        ("QUANTIZE", "float32", "int8", (4,), 0.0, "scale"),
        ("QUANTIZE", "float32", "int8", (5,), 0.1, "shape"),
        ("QUANTIZE", "int8", "int8", (4,), 1e-30, "too far apart"),
        ("DEQUANTIZE", "int32", "float32", (4,), None, "of int32"),
    ],
)
def test_refusals(op, dtype, target, shape, scale, cause):
    draft = RandomDraft()
    draft.result(op, [draft.input((4,), dtype)], shape, target, scale)
    assert cause in refusal(draft.file())
