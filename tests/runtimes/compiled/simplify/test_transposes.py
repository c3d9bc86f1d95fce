from math import prod

import numpy as np
import pytest

from tests.codegen.drafts import VALID
from tests.codegen.moving import MovingDraft, kinds_of
from tests.codegen.running import assert_exact

TO_PLANES, TO_PIXELS = [0, 3, 1, 2], [0, 2, 3, 1]


def planar_conv(draft, planes, channels, **options):
    return draft.transposed(draft.conv(draft.transposed(planes, TO_PIXELS), channels, **options), TO_PLANES)


def combined(draft, op, left, right):
    shape = np.broadcast_shapes(draft.shape_of(left), draft.shape_of(right))
    return draft.new_result(op, [left, right], shape, draft.dtype_of(left), 8)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_only_the_first_transpose_of_an_export_in_planes_stays(dtype):
    draft = MovingDraft()
    first = planar_conv(draft, draft.new_input((1, 3, 8, 6), dtype), 4)
    first = draft.result_like("RELU", [first], (1, 4, 8, 6))
    inner = planar_conv(draft, draft.padded(first, [[0, 0], [0, 0], [1, 1], [2, 0]]), 4, padding=VALID)
    total = combined(draft, "ADD", first, combined(draft, "MUL", inner, draft.new_constant((4, 1, 1), dtype)))
    means = draft.new_result("MEAN", [total, draft.ints([2, -1])], (1, 4, 1, 1), dtype, keep_dims=True)
    gated = combined(draft, "MUL", total, planar_conv(draft, means, 4, taps=(1, 1)))
    halves = [draft.tensor((1, 2, 8, 6), dtype, **draft.scaling_of(gated)) for _ in "ab"]
    draft.add("SPLIT", [draft.ints(1), gated], halves, num_splits=2)
    last = planar_conv(draft, draft.joined(halves[::-1], 1), 5)
    draft.dense(draft.new_result("MEAN", [last, draft.ints([2, 3])], (1, 5), dtype), 3)
    kinds = kinds_of(assert_exact(draft.file()))
    assert kinds.count("TRANSPOSE") == 1
    assert "PAD" not in kinds


def test_a_lone_transpose_does_not_multiply():
    draft = MovingDraft()
    pixels = draft.transposed(draft.new_input((1, 3, 4, 5), "int8"), TO_PIXELS)
    draft.conv(combined(draft, "ADD", pixels, draft.new_input((1, 4, 5, 3), "int8")), 2)
    assert kinds_of(assert_exact(draft.file())) == ["TRANSPOSE", "ADD", "CONV_2D"]


def tangle(seed):
    draft = MovingDraft(seed)
    for _ in range(6):
        values = [draft.new_input(draft.any_shape(2, 4), "int8")]
        for _ in range(8):
            source = draft.pick(*values[-2:])
            shape = draft.shape_of(source)
            method = draft.pick(
                *["transpose"] * 4, "add", "add", "mean", "pad", "strided_slice", "concatenation", "split"
            )
            if method == "add":
                alike = [each for each in values if draft.shape_of(each) == shape]
                other = draft.pick(
                    *alike, draft.like(source, shape[draft.between(0, 1) - 2 :], draft.pick(True, False))
                )
                values.append(combined(draft, "ADD", source, other))
            elif method == "mean" and len(shape) > 2:
                axis = draft.between(0, len(shape) - 1)
                values.append(
                    draft.new_result("MEAN", [source, draft.ints([axis])], shape[:axis] + shape[axis + 1 :], "int8")
                )
            elif method != "mean" and prod(shape) < 1000:
                values.append(getattr(draft, method)(source) or source)
    return draft.file()


@pytest.mark.parametrize("seed", range(2))
def test_any_tangle_of_transposes_stays_exact(seed):
    assert_exact(tangle(seed), runs=1)
