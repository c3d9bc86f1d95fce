"""Functions of two tensors, with any broadcasting, and ADD_N."""

from itertools import product

import numpy as np
import pytest

from tests.codegen.drafts import ACTIVATIONS, RELU, TYPES
from tests.codegen.every_value import EveryValue, assert_as_litert
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

FUSING = ("ADD", "SUB", "MUL", "DIV")
EXTREMES = ("MAXIMUM", "MINIMUM")


def add_pair(draft, op, left, right):
    shape, dtype = np.broadcast_shapes(draft.shape_of(left), draft.shape_of(right)), draft.dtype_of(left)
    if op in EXTREMES:
        return draft.result_like(op, [left, right], shape)
    a, b = draft.extent_of(left), draft.extent_of(right)
    extent = {"MUL": a * b, "DIV": a / b * 4, "PRELU": a, "SQUARED_DIFFERENCE": (a + b) ** 2}.get(op, a + b)
    is_fused = op in FUSING and (op, dtype) != ("ADD", "int32")
    options = {"fused_activation_function": draft.pick(0, *ACTIVATIONS)} if is_fused else {}
    return draft.new_result(op, [left, right], shape, dtype, extent, **options)


def operand(draft, shape, dtype, is_constant=False):
    if is_constant:
        return draft.new_constant(shape, dtype)
    return draft.fed(draft.noise(shape, dtype), **draft.scaling(dtype))


def broadcast_draft(dtype, seed=0):
    draft = EveryValue(seed)
    for op in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", *EXTREMES, *(() if dtype == "int32" else ("PRELU",))) * 5:
        shape = [draft.pick(1, 2, 3, 5) for _ in range(draft.between(0, 4 if op == "PRELU" else 5))]
        left, right = ([draft.pick(1, n, n) for n in shape[draft.pick(0, 0, 1, 3) :]] for _ in range(2))
        constant, is_narrow = draft.between(0, 4), (op, dtype) == ("PRELU", "int16")
        left = operand(draft, left, dtype, constant == 0)
        add_pair(draft, op, left, operand(draft, right, "int8" if is_narrow else dtype, constant == 1))
    return draft


@pytest.mark.parametrize("dtype", [*TYPES, "int32"])
def test_random_broadcasts(dtype):
    draft = broadcast_draft(dtype)
    assert_exact(draft.file(), draft.feeds())


def test_every_way_to_repeat_four_axes():
    draft, shape = EveryValue(), (2, 3, 4, 5)
    masks = list(product((False, True), repeat=4))
    sources = [operand(draft, np.where(mask, shape, 1).tolist(), "int8") for mask in masks]
    for (left, a), (right, b) in product(zip(sources, masks, strict=True), repeat=2):
        if np.logical_or(a, b).all():
            draft.result_like("MAXIMUM", [left, right], shape)
    assert_exact(draft.file(), draft.feeds())


def pairs_draft(seed=0):
    draft, values = EveryValue(seed), np.arange(-128, 128).astype("int8")
    for op in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU") * 5:
        left, right = (draft.fed(each, **draft.any_scaling("int8")) for each in (values[:, None], values))
        add_pair(draft, op, left, right)
    return draft


def test_every_pair_of_bytes():
    draft = pairs_draft()
    assert_exact(draft.file(), draft.feeds())


def test_division():
    draft, values = EveryValue(), np.arange(-128, 128).astype("int8")
    for _ in range(6):
        # With a coarser output, the reference shifts its least quotients by more than 31 bits.
        above, below = draft.scaling("int8"), draft.scaling("int8")
        inputs = [draft.fed(values[:, None], **above), draft.fed(values[values != below["zero"]], **below)]
        scale = above["scale"] / below["scale"] / draft.random.uniform(64, 200)
        draft.result("DIV", inputs, (256, 255), "int8", scale, draft.between(-50, 50))
    for dtype in ("float32", "int32") * 3:
        divisor = draft.fed(draft.numbers.choice([-7, -1, 1, 2, 300], (3, 1, 5)).astype(dtype))
        add_pair(draft, "DIV", operand(draft, (4, 5), dtype), divisor)
    assert_exact(draft.file(), draft.feeds())


def test_divisions_that_the_reference_leaves_undefined():
    draft = EveryValue()
    for dtype, above, below in (
        ("int8", [5, -5, 0, 1], [0, 0, 0, 127]),
        ("int32", [5, -5, 0, -(2**31)], [0, 0, 0, -1]),
    ):
        draft.result("DIV", [draft.fed(np.array(each, dtype)) for each in (above, below)], (4,), dtype)
    (outputs,) = outputs_of(plan_of(draft.file()), draft.feeds())
    assert [each.tolist() for each in outputs] == [[127, -128, 0, 0], [2**31 - 1, -(2**31), 0, -(2**31)]]


@pytest.mark.parametrize(("dtype", "judge"), [("float32", assert_exact), ("int32", assert_as_litert)])
def test_division_that_rounds_down(dtype, judge):
    draft, divisors = EveryValue(), [-7, -2, -1, 1, 3, 48, *([0.1, -0.3] if dtype == "float32" else [])]
    inputs = [draft.fed(np.array(each, dtype)) for each in (np.arange(-100, 100)[:, None], divisors)]
    for op in ("FLOOR_DIV", "FLOOR_MOD"):
        draft.result(op, inputs, (200, len(divisors)), dtype)
    judge(draft.file(), draft.feeds())


def test_add_n():
    draft = EveryValue()
    for dtype, count in product(("int8", "float32"), (2, 3, 9)):
        addends = [draft.input((2, 3, 7), dtype) for _ in range(count)]
        total = draft.new_result("ADD_N", addends, (2, 3, 7), dtype, 8)
        if dtype == "float32":
            draft.result("ADD_N", [total, addends[0], total], (2, 3, 7), dtype)
    assert_exact(draft.file())


@pytest.mark.parametrize("batch", [1, 2])
def test_the_output_lies_on_the_operand_that_is_not_repeated(batch):
    draft = EveryValue()
    add_pair(draft, "MUL", operand(draft, (batch, 1, 1, 16), "int8"), operand(draft, (batch, 4, 8, 16), "int8"))
    assert assert_exact(draft.file(), draft.feeds()).ram.total == sum(each.nbytes for each in draft.feed)


@pytest.mark.parametrize(
    ("op", "right", "made", "form", "cause"),
    [
        ("ADD", (3,), (2, 4), {}, "do not fit together"),
        ("ADD", (4,), (4, 2), {}, "has the shape"),
        ("ADD", (4,), (2, 4), {"scale": 1e-12}, "too far apart"),
        ("ADD", (4,), (2, 4), {"fused_activation_function": 4}, "fused activation TANH"),
        ("ADD", (4,), (2, 4), {"dtype": "int32", "fused_activation_function": RELU}, "ignores for int32"),
        ("MUL", (4,), (2, 4), {"dtype": "int16", "zero": 3}, "is not 0"),
        ("DIV", (4,), (2, 4), {"dtype": "int16"}, "of int16"),
        ("ADD_N", (4,), (2, 4), {}, "has the shape"),
    ],
)
def test_refusals(op, right, made, form, cause):
    draft, form = EveryValue(), {"dtype": "int8", **form}
    draft.result(op, [draft.input(shape, form["dtype"]) for shape in ((2, 4), right)], made, **form)
    assert cause in refusal(draft.file())
