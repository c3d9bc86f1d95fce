import numpy as np
import pytest

from tests.codegen.drafts import ACTIVATIONS, SAME, TYPES, VALID, RandomDraft
from tests.codegen.memory import ram_of_tensors
from tests.codegen.running import assert_exact, plan_of, refusal


def pools(d, dtype):
    kinds = ["AVERAGE_POOL_2D", "MAX_POOL_2D", *(["L2_POOL_2D"] if dtype == "float32" else [])]
    for _ in range(40):
        image = d.image(dtype, most=14)
        lengths = d.shape_of(image)[1:3]
        taps = d.pick(lengths, d.pair(1, 4), d.pair(4, 7))
        padding = d.pick(SAME, VALID) if taps[0] <= lengths[0] and taps[1] <= lengths[1] else SAME
        d.pool(d.pick(*kinds), image, taps, d.pick(taps, d.pair(1, 3)), padding, d.pick(0, *ACTIVATIONS))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_form_is_exact(dtype):
    d = RandomDraft()
    pools(d, dtype)
    assert_exact(d.file())


@pytest.mark.parametrize(
    ("taps", "padding", "kind", "dtype"),
    [
        ((25, 12), VALID, "AVERAGE_POOL_2D", "int8"),
        ((40, 40), SAME, "MAX_POOL_2D", "int16"),
        ((9, 12), SAME, "AVERAGE_POOL_2D", "float32"),
        ((9, 12), SAME, "MAX_POOL_2D", "int8"),
    ],
)
def test_a_tall_window_gathers_rows_as_they_come(taps, padding, kind, dtype):
    d = RandomDraft()
    d.pool(kind, d.conv(d.new_input((2, 25, 12, 1), dtype), 64), taps, taps, padding)
    assert ram_of_tensors(assert_exact(d.file())) < 3 * 12 * 64 * np.dtype(dtype).itemsize


def test_a_small_window_keeps_no_totals():
    d = RandomDraft()
    d.pool("MAX_POOL_2D", d.new_input((1, 8, 8, 16), "int8"))
    assert not plan_of(d.file()).runtime.chain.layers[0].scratch


def test_a_pool_that_would_change_the_scale_is_refused():
    d = RandomDraft()
    options = {"filter_height": 1, "filter_width": 1, "stride_h": 1, "stride_w": 1}
    d.result("MAX_POOL_2D", [d.input((1, 2, 2, 1), "int8")], (1, 2, 2, 1), "int8", 0.5, **options)
    assert "quantised differently" in refusal(d.file())
