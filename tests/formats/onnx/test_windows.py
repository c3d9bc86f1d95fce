import numpy as np
import onnxruntime
import pytest

from engine.formats.onnx.network import Network
from engine.formats.onnx.windows import windows_of
from tests.formats.onnx.models import parse


@pytest.mark.parametrize(
    "attributes",
    [
        "group = 1",
        "pads = [2, 1], strides = [2]",
        "pads = [0, 3], dilations = [2]",
        'auto_pad = "VALID", strides = [3]',
        'auto_pad = "SAME_UPPER"',
        'auto_pad = "SAME_LOWER"',
        'auto_pad = "SAME_LOWER", strides = [2]',
    ],
)
def test_the_taps_lie_where_onnx_runtime_puts_them(attributes):
    model = parse(f"one (float[1, 1, 9] x, float[1, 1, 4] w) => (float[1, 1, n] y) {{ y = Conv<{attributes}>(x, w) }}")
    (window,) = windows_of(Network(model).main.ops[0], [9], [4])
    image, weights = np.arange(1, 10, dtype="f4"), np.array([1, 10, 100, 1000], "f4")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (found,) = session.run(None, {"x": image.reshape(1, 1, 9), "w": weights.reshape(1, 1, 4)})
    padded, starts = np.pad(image, (window.before, window.after)), window.stride * np.arange(window.positions(9))
    assert found.ravel().tolist() == [padded[at : at + window.span : window.dilation] @ weights for at in starts]
