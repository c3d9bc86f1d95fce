"""SOFTMAX and LOG_SOFTMAX."""

import numpy as np
import pytest

from tests.codegen.every_value import EveryValue
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

FORMS = {
    "int8": ("SOFTMAX", "int8", "int8", 1 / 256, -128),
    "int8 to int16": ("SOFTMAX", "int8", "int16", 1 / 65536, -32768),
    "int16": ("SOFTMAX", "int16", "int16", 1 / 32768, 0),
    "float32": ("SOFTMAX", "float32", "float32", None, 0),
    "log int8": ("LOG_SOFTMAX", "int8", "int8", 1 / 16, 127),
    "log float32": ("LOG_SOFTMAX", "float32", "float32", None, 0),
}
SHAPES = ((7,), (1, 1), (1, 12), (300, 2), (2, 40, 3), (1, 9, 8, 21), (2, 1, 3, 2, 5), (20, 500))


def add_softmax(draft, form, source, beta=1.0):
    op, _, *made = FORMS[form]
    draft.result(op, [source], draft.shape_of(source), *made, **({"beta": beta} if op == "SOFTMAX" else {}))


def draft_of(form, seed=0):
    draft, dtype = EveryValue(seed), FORMS[form][1]
    for shape in SHAPES * 2:
        source = draft.input(shape, dtype, **draft.any_scaling(dtype, 0.02, 300))
        add_softmax(draft, form, source, draft.pick(1.0, 1.0, 0.3, 2.5))
    if dtype == "int8":
        for scale in (1e-7, 7.0, 20.0, 1000.0):
            add_softmax(draft, form, draft.input((50, 30), dtype, scale=scale))
    return draft


@pytest.mark.parametrize("form", FORMS)
def test_softmax_equals_the_interpreters(form):
    assert_exact(draft_of(form).file())


def test_long_vectors():
    draft = EveryValue()
    for form, depth in (("int8", 5000), ("int8 to int16", 9000), ("int16", 65536), ("log int8", 9000)):
        add_softmax(draft, form, draft.new_input((2, depth), FORMS[form][1], 20))
    assert_exact(draft.file())


def test_sums_that_overflow_in_the_reference_give_the_true_result():
    draft = EveryValue()
    for form in ("int8", "int8 to int16", "log int8"):
        add_softmax(draft, form, draft.fed(np.full((1, 16384), 9, "int8")))
    (outputs,) = outputs_of(plan_of(draft.file()), draft.feeds())
    assert [set(each.tolist()) for each in outputs] == [{-128}, {4 - 32768}, {127 - round(16 * np.log(16384))}]


@pytest.mark.parametrize(
    ("shape", "dtype", "scale", "beta", "cause"),
    [
        ((1, 4), "int8", 1 / 128, 1.0, "the scale 1/256"),
        ((1, 4), "int8", 1 / 256, 0.0, "beta is not positive"),
        ((1, 4), "float32", None, float("inf"), "beta is not a finite"),
        ((), "float32", None, 1.0, "no axis"),
        ((3, 0), "float32", None, 1.0, "empty"),
    ],
)
def test_refusals(shape, dtype, scale, beta, cause):
    draft = EveryValue()
    draft.result("SOFTMAX", [draft.input(shape, dtype)], shape, dtype, scale, -128, beta=beta)
    assert cause in refusal(draft.file())
