import numpy as np
import pytest

from engine.formats.tflite.file import Quantization
from tests.codegen.drafts import ACTIVATIONS, TYPES, RandomDraft
from tests.codegen.memory import ram_of_tensors
from tests.codegen.running import assert_exact, plan_of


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


@pytest.mark.parametrize("dtype", TYPES)
def test_a_dense_layer_gathers_a_flattened_image_as_it_comes(dtype):
    d = RandomDraft()
    wide = d.conv(d.new_input((2, 20, 6, 1), dtype), 32)
    d.dense(d.result_like("RESHAPE", [wide, d.ints([2, -1])], (2, 20 * 6 * 32)), 5)
    assert ram_of_tensors(assert_exact(d.file())) < 4 * 6 * 32 * np.dtype(dtype).itemsize


def test_a_dense_layer_with_many_units_keeps_no_sums():
    d = RandomDraft()
    d.dense(d.new_input((1, 8, 8, 2), "int8"), 64, depth=128)
    assert not plan_of(d.file()).runtime.chain.layers[0].scratch


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_weights_may_be_computed(dtype):
    d = RandomDraft()
    for shape in [(3, 8), (1, 16, 4)]:
        source, depth = d.new_input(shape, dtype), 8 if len(shape) == 2 else 64
        weights = d.input((2, depth), dtype, scale=1 / 512)
        d.new_result("FULLY_CONNECTED", [source, weights], (np.prod(shape) // depth, 2), dtype, 10)
    assert_exact(d.file())


def test_weights_may_have_a_zero_point():
    d = RandomDraft()
    for make in (d.new_input, d.new_constant):
        for shape, depth in [((3, 8), 8), ((1, 16, 4), 64)]:
            weights = make((2, depth), "int8")
            d.tensors[weights] = d.tensors[weights]._replace(quantization=Quantization((1 / 32,), (-37,), 0))
            source = d.input(shape, "int8", zero=11)
            d.result("FULLY_CONNECTED", [source, weights], (np.prod(shape) // depth, 2), "int8", 2.0)
    assert_exact(d.file())


def test_the_product_of_two_single_scales_is_not_rounded_to_float32():
    """One result in a few thousand shows it."""
    d = RandomDraft()
    for _ in range(6):
        d.dense(d.new_input((400, 4), "int16"), 20, bias="int32")
    assert_exact(d.file())


def test_attention_is_cut_by_heads():
    d = RandomDraft()
    queries, keys, values = (d.new_input((1, 8, 32, 2), "int8") for _ in range(3))
    scores = d.new_result("BATCH_MATMUL", [queries, keys], (1, 8, 32, 32), "int8", 16, adj_y=True)
    d.new_result("BATCH_MATMUL", [scores, values], (1, 8, 32, 2), "int8", 200)
    assert assert_exact(d.file()).ram.total < 8 * 32 * 32 / 2
