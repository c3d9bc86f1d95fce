import numpy as np
import pytest

from tests.codegen.drafts import TYPES, RandomDraft
from tests.codegen.every_value import assert_as_litert
from tests.codegen.memory import ram_of_tensors
from tests.codegen.running import assert_exact, refusal


def source_and_axes(d, dtype):
    rank = d.between(1, 5)
    shape = [d.pick(1, 2, 3, 5, 20 if rank < 4 or axis in (1, rank - 1) else 2) for axis in range(rank)]
    return d.new_input(shape, dtype), [d.between(-rank, rank - 1) for _ in range(d.between(1, min(rank, 4)))]


def reductions(d, dtype):
    kinds = ["MEAN", "SUM", *([] if dtype == "int16" else ["REDUCE_MAX", "REDUCE_MIN"])]
    for _ in range(40):
        d.reduced(d.pick(*kinds), *source_and_axes(d, dtype), keep_dims=d.pick(True, False))


def extreme_indices(d, dtype):
    for _ in range(20):
        source, axes = source_and_axes(d, dtype)
        d.reduced(d.pick("ARG_MAX", "ARG_MIN"), source, axes[:1])


def normalizations(d, dtype):
    for shape in [(1,), (300, 1), (1, 200, 2), (2, 9, 9, 3), (5, 40), (2, 1000), (1, 30000)]:
        d.result("L2_NORMALIZATION", [d.new_input(shape, dtype)], shape, dtype, 1 / 128)


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [(reductions, dtype) for dtype in TYPES]
    + [(fill, dtype) for fill in (extreme_indices, normalizations) for dtype in ("int8", "float32")],
)
def test_every_form_is_exact(fill, dtype):
    d = RandomDraft()
    fill(d, dtype)
    assert_exact(d.file())


def test_the_forms_that_only_litert_has():
    d = RandomDraft()
    forms = [("REDUCE_ANY", "bool"), ("REDUCE_ALL", "bool"), ("REDUCE_PROD", "float32"), ("SUM", "int32")]
    forms += [(kind, dtype) for kind in ("REDUCE_MAX", "REDUCE_MIN") for dtype in ("uint8", "int16", "int32")]
    for kind, dtype in forms:
        for axes in ([1], [0, 3], [2]):
            d.reduced(kind, d.new_input((2, 3, 2, 4), dtype), axes)
    d.reduced("REDUCE_PROD", d.new_input((9, 2), "int32"), [1])
    for kind, dtype in [("ARG_MAX", "int8"), ("ARG_MIN", "uint8"), ("ARG_MAX", "int32"), ("ARG_MAX", "float32")]:
        d.reduced(kind, d.new_input((1, 5, 4, 21), dtype), [3], dtype="int64")
    assert_as_litert(d.file(), [[d.noise(d.shape_of(each), d.dtype_of(each)) for each in d.inputs]])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_mean_gathers_rows_as_they_come(dtype):
    d = RandomDraft()
    d.reduced("MEAN", d.conv(d.new_input((2, 25, 12, 1), dtype), 64), [1, 2])
    assert ram_of_tensors(assert_exact(d.file())) < 3 * 12 * 64 * np.dtype(dtype).itemsize


def test_an_empty_list_of_axes_only_rescales():
    d = RandomDraft()
    d.reduced("MEAN", d.new_input((2, 30), "int8"), [])
    assert_exact(d.file())


def test_an_axis_that_is_not_there_is_refused():
    d = RandomDraft()
    d.result("MEAN", [d.input((2, 3), "int8"), d.ints([2])], (2,), "int8")
    assert "it names an axis that its input does not have" in refusal(d.file())
