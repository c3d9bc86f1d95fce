import pytest

from engine.runtimes.tflm.preparation import prepare
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import one

# The operator, its input's shape, its constants, and the true shape of its result.
CASES = [
    ("NEG", (40, 8), [], (40, 8)),
    ("RESIZE_BILINEAR", (2, 4, 4, 2), [[16, 12]], (2, 16, 12, 2)),
    ("SLICE", (40, 8), [[10, 2], [-1, 3]], (30, 3)),
    ("MEAN", (5, 6, 7), [[-1]], (5, 6)),
    ("TRANSPOSE", (40, 8), [[1, 0]], (8, 40)),
    ("MIRROR_PAD", (40, 8), [[[1, 1], [0, 2]]], (42, 10)),
    ("SPACE_TO_BATCH_ND", (1, 4, 4, 8), [[2, 2], [[1, 1], [0, 0]]], (4, 3, 2, 8)),
    ("BATCH_TO_SPACE_ND", (8, 4, 4, 2), [[2, 2], [[0, 1], [0, 0]]], (2, 7, 8, 2)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_an_output_that_is_too_small_is_named(case):
    op, shape, constants, result = case
    sound, stale = (prepare(one(op, shape, "float32", constants, each)) for each in (result, (1, *result[1:])))
    assert not sound.failure
    assert f"gives the shape {list(result)}" in stale.failure and "with fixed shapes" in stale.failure


def test_the_operator_after_a_widened_gather_would_overrun_its_output():
    d = Draft()
    rows = d.result("GATHER_ND", [d.input((4, 8), "float32"), d.ints([[1]] * 40)], (1, 8), "float32")
    d.result("ADD", [rows, d.constant((8,), "float32")], (1, 8), "float32")
    assert prepare(d.file()).failure.startswith("ADD (operator 1) gives the shape [40, 8], but its output has [1, 8]")
