import pytest

from tests.codegen.drafts import ACTIVATIONS, SAME, TYPES, VALID, RandomDraft, positions
from tests.codegen.running import assert_exact


def form(d, dtype, narrow_bias=False):
    return {
        "activation": d.pick(0, *ACTIVATIONS),
        "bias": d.pick(True, True, False, "int32" if narrow_bias and dtype == "int16" else True),
        "per_channel": d.pick(True, True, False),
    }


def window(d, image):
    taps, strides, dilations = d.pair(1, 4), d.pair(1, 3), d.pick((1, 1), d.pair(1, 4))
    fits = min(positions(d.shape_of(image)[1:3], taps, strides, dilations, VALID)) > 0
    return {"taps": taps, "strides": strides, "dilations": dilations, "padding": d.pick(SAME, VALID if fits else SAME)}


def convolutions(d, dtype):
    for _ in range(24):
        groups = d.pick(1, 1, 1, 2, 3)
        image = d.image(dtype, channels=groups * d.pick(1, 2, 5))
        narrow = {"weight_type": d.pick("int8", "int8", "int4")} if dtype == "int8" else {}
        d.conv(image, groups * d.pick(1, 3, 8, 11), groups=groups, **window(d, image), **form(d, dtype, True), **narrow)


def depthwise_convolutions(d, dtype):
    for _ in range(24):
        image = d.image(dtype)
        narrow = {"weight_type": d.pick("int8", "int8", "int4")} if dtype == "int8" else {}
        d.depthwise(image, d.pick(1, 1, 2, 11), **window(d, image), **form(d, dtype), **narrow)


def transposed_convolutions(d, dtype):
    for _ in range(24):
        strides = d.pair(1, 4)
        extra = [d.between(0, stride - 1) for stride in strides]
        shape = d.pick(1, 3, 10), d.pair(1, 5), strides, d.pick(SAME, VALID), extra
        d.transposed(d.image(dtype, most=5), *shape, **form(d, dtype))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fill", [convolutions, depthwise_convolutions, transposed_convolutions])
def test_every_form_is_exact(fill, dtype):
    d = RandomDraft()
    fill(d, dtype)
    assert_exact(d.file())
