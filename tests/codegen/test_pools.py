import pytest

from tests.codegen.running import assert_exact
from tests.runtimes.tflm.draft import Draft


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_a_chain_of_pools_is_exact(dtype):
    d = Draft()
    x = d.input((2, 20, 9, 3), dtype)
    for stride in (1, 1, 1, 2):
        shape = (2, -(-20 // stride), -(-9 // stride), 3)
        window = {"filter_height": 3, "filter_width": 2, "stride_h": stride, "stride_w": stride}
        x = d.result("MAX_POOL_2D", [x], shape, dtype, padding=0, **window)
    assert_exact(d.file())
