import pytest

from tests.codegen.drafts import TYPES, RandomDraft
from tests.codegen.running import assert_exact


def resizes(d, dtype, kinds=None):
    for _ in range(40):
        kind = d.pick(*kinds or ["RESIZE_NEAREST_NEIGHBOR", *([] if dtype == "int16" else ["RESIZE_BILINEAR"])])
        forms = [(False, False), (True, False), (False, True), *([] if kind == "RESIZE_BILINEAR" else [(True, True)])]
        corners, halves = d.pick(*forms)
        size = [d.pick(1, d.between(1, 9), d.between(1, 25)) for _ in range(2)]
        d.resized(kind, d.image(dtype), size, align_corners=corners, half_pixel_centers=halves)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_form_is_exact(dtype):
    d = RandomDraft()
    resizes(d, dtype)
    assert_exact(d.file())
