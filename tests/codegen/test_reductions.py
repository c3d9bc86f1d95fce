import pytest

from tests.codegen.drafts import TYPES, RandomDraft
from tests.codegen.running import assert_exact


def source_and_axes(d, dtype):
    rank = d.between(1, 5)
    shape = [d.pick(1, 2, 3, 5, 20 if rank < 4 or axis in (1, rank - 1) else 2) for axis in range(rank)]
    return d.new_input(shape, dtype), [d.between(-rank, rank - 1) for _ in range(d.between(1, min(rank, 4)))]


def reductions(d, dtype):
    kinds = {"int16": ["MEAN", "SUM"], "bool": ["REDUCE_ALL"]}.get(dtype, ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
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
