import pytest

from tests.codegen.drafts import ACTIVATIONS, SAME, TYPES, VALID, RandomDraft
from tests.codegen.running import assert_exact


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
