import numpy as np
import pytest

from tests.codegen.drafts import ACTIVATIONS, TYPES, RandomDraft
from tests.codegen.running import assert_exact


def dense_layers(d, dtype):
    for _ in range(30):
        shape = [d.pick(1, 1, 2), *(d.between(1, 6) for _ in range(d.between(0, 2))), d.pick(1, 3, 8, 33)]
        shape = shape[d.pick(0, 0, 0, 1) :]
        depth = int(np.prod(shape[d.between(0, len(shape) - 1) :]))
        weight_type = d.pick("int8", "int8", "int4") if dtype == "int8" else "int8"
        d.dense(
            d.new_input(shape, dtype),
            d.pick(1, 2, 7),
            depth,
            keep_num_dims=depth == shape[-1] and d.pick(True, False),
            activation=d.pick(0, *ACTIVATIONS),
            per_channel=weight_type == "int8" and d.pick(True, False),
            bias=d.pick(True, False, "int32" if dtype == "int16" else True),
            weight_type=weight_type,
        )


def matrix_products(d, dtype):
    for _ in range(30):
        batches = [d.between(1, 3) for _ in range(d.between(0, 3))]
        height, width, depth = (d.between(1, 6) for _ in range(3))
        adj_x, adj_y = d.pick(True, False), d.pick(True, False)
        own = [[d.pick(1, length, length) for length in batches[d.pick(0, 0, 1, 2) :]] for _ in range(2)]
        left = (*own[0], *((depth, height) if adj_x else (height, depth)))
        right = (*own[1], *((width, depth) if adj_y else (depth, width)))
        inputs = [d.new_input(left, dtype), d.pick(d.new_input, d.new_constant)(right, dtype)]
        d.new_result(
            "BATCH_MATMUL", inputs, (*np.broadcast_shapes(*own), height, width), dtype, 40, adj_x=adj_x, adj_y=adj_y
        )


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("fill", [dense_layers, matrix_products])
def test_every_form_is_exact(fill, dtype):
    d = RandomDraft()
    fill(d, dtype)
    assert_exact(d.file())
