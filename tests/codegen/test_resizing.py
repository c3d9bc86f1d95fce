import pytest

from tests.codegen.drafts import TYPES, RandomDraft
from tests.codegen.every_value import assert_as_litert
from tests.codegen.running import assert_exact, refusal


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


def test_bilinear_int16_is_as_in_litert():
    d = RandomDraft()
    resizes(d, "int16", ["RESIZE_BILINEAR"])
    assert_as_litert(d.file(), [[d.noise(d.shape_of(each), "int16") for each in d.inputs]])


@pytest.mark.parametrize(("kind", "height"), [("RESIZE_NEAREST_NEIGHBOR", 11), ("RESIZE_BILINEAR", 64)])
def test_a_resize_reads_from_a_ring_and_writes_into_one(kind, height):
    d = RandomDraft()
    wide = d.conv(d.new_input((2, 27, 5, 1), "int8"), 32)
    d.conv(d.resized(kind, wide, (height, 7), half_pixel_centers=True), 1)
    assert assert_exact(d.file()).ram.total < 27 * 5 * 32


def test_a_resize_is_refused_where_the_reference_reads_past_the_image():
    d = RandomDraft()
    d.resized("RESIZE_BILINEAR", d.new_input((1, 33, 2, 1), "int8"), (513, 2))
    assert "from 33 pixels to 513, TFLite Micro's rounding leads past the image's edge" in refusal(d.file())
