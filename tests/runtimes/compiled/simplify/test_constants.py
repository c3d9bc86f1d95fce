import numpy as np
import pytest

from engine.base.errors import InputError
from tests.codegen.moving import MovingDraft, assert_equals_litert, kinds_of
from tests.codegen.running import outputs_of, plan_of, refusal

BINARY = ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def with_placeholders(file):
    """As a converter stores the shapes that it leaves to be computed."""
    written = {each for operator in file.subgraphs[0].operators for each in operator.outputs}
    tensors = (
        tensor._replace(shape=(1,) * len(tensor.shape)) if index in written and tensor.dtype != "int32" else tensor
        for index, tensor in enumerate(file.tensors)
    )
    return file._replace(tensors=tuple(tensors))


def length_of(draft, source, axis):
    shape = draft.result("SHAPE", [source], (len(draft.shape_of(source)),), "int32", out_type=2)
    lists = [draft.ints([each]) for each in (axis, axis + 1, 1)]
    return draft.result("STRIDED_SLICE", [shape, *lists], (), "int32", shrink_axis_mask=1)


def packed(draft, *lengths):
    return draft.result("PACK", lengths, (len(lengths),), "int32", values_count=len(lengths))


def arithmetic_on_constants():
    draft = MovingDraft()
    for dtype, step in (("int32", 3), ("float32", 0.3)):
        left = draft.stored((np.arange(-12, 12).reshape(2, 3, 4) * step).astype(dtype))
        right = draft.stored((np.array([-5, -2, 3, 7]) * step).astype(dtype))
        for op in (*BINARY, *COMPARISONS):
            result = draft.result(op, [left, right], (2, 3, 4), "bool" if op in COMPARISONS else dtype)
        draft.result("SELECT_V2", [result, left, right], (2, 3, 4), dtype)
        draft.result("ADD", [left, right], (2, 3, 4), dtype, fused_activation_function=3)
        draft.result("RANGE", [draft.stored(np.array(each * step, dtype)) for each in (20, -9.5, -1)], (30,), dtype)
        draft.result("CAST", [left], (2, 3, 4), "int64")
        draft.result("REDUCE_MAX", [left, draft.ints([0, -1])], (1, 3, 1), dtype, keep_dims=True)
    for op in ("ABS", "CEIL", "FLOOR", "NEG", "ROUND", "SQUARE", "RELU", "ZEROS_LIKE"):
        draft.result(op, [left], (2, 3, 4), "float32")
    draft.result("QUANTIZE", [draft.stored(np.arange(-300, 300, dtype="float32") / 4)], (600,), "int8", 0.5, 9)
    for values in (draft.new_constant((4, 6), "int8"), draft.weights((4, 6), "int8", axis=1)):
        draft.result("DEQUANTIZE", [values], (4, 6), "float32")
    draft.result("REDUCE_PROD", [draft.ints([2, 3, 7]), draft.ints([0])], (), "int32")
    draft.result("BROADCAST_ARGS", [draft.ints([2, 1, 7]), draft.ints([3, 1])], (3,), "int32")
    draft.result("RANK", [left], (), "int32")
    return draft.file()


def test_arithmetic_on_constants_equals_litert():
    assert set(kinds_of(assert_equals_litert(arithmetic_on_constants(), runs=1))) == {"RESHAPE"}


def test_float16_weights():
    draft = MovingDraft()
    weights = draft.result(
        "DEQUANTIZE", [draft.stored(draft.noise((3, 8), "float32").astype("float16"))], (3, 8), "float32"
    )
    draft.result("FULLY_CONNECTED", [draft.input((2, 8), "float32"), weights, -1], (2, 3), "float32")
    assert kinds_of(assert_equals_litert(draft.file())) == ["FULLY_CONNECTED"]


def test_a_product_follows_its_worked_out_inputs():
    draft = MovingDraft()
    left = draft.reshaped(draft.input((24,), "float32"), [2, 4, 3])
    draft.result("BATCH_MATMUL", [left, draft.input((4, 5), "float32")], (2, 3, 5), "float32", adj_x=True)
    assert plan_of(with_placeholders(draft.file())).runtime.chain.outputs[0].shape == (2, 3, 5)


def computed_shapes():
    draft = MovingDraft()
    source = draft.input((2, 70, 3), "float32")
    shape = packed(draft, length_of(draft, source, 0), draft.ints(7), draft.ints(-1), length_of(draft, source, 2))
    image = draft.conv(draft.result_like("RESHAPE", [source, shape], (2, 7, 10, 3)), 4, strides=(2, 2))
    size = packed(draft, length_of(draft, image, 1), length_of(draft, image, 2))
    doubled = draft.result("MUL", [size, draft.ints(2)], (2,), "int32")
    image = draft.pool("MAX_POOL_2D", draft.result_like("RESIZE_BILINEAR", [image, doubled], (2, 8, 10, 4)))
    image = draft.result_like("ADD", [image, draft.result_like("ZEROS_LIKE", [image], (2, 4, 5, 4))], (2, 4, 5, 4))
    draft.dense(draft.result_like("MEAN", [image, draft.ints([1, 2])], (2, 4)), 3)
    return with_placeholders(draft.file())


def test_placeholder_shapes_are_worked_out():
    plan = assert_equals_litert(computed_shapes())
    assert plan.runtime.chain.outputs[0].shape == (2, 3)


def test_the_shape_of_a_result_that_cannot_be_told_is_not_trusted():
    draft = MovingDraft()
    found = draft.result("WHERE", [draft.input((8,), "bool")], (1, 1), "int64")
    shape = packed(draft, length_of(draft, found, 0), draft.ints(1))
    draft.dense(draft.result("FILL", [shape, draft.stored(np.float32(1))], (1, 1), "float32"), 2)
    assert refusal(draft.file()) == "WHERE_0: there is no kernel for it."


def test_a_large_constant_is_left_to_a_layer():
    draft = MovingDraft()
    filled = draft.result(
        "FILL", [draft.ints([1, 1024, 512]), draft.stored(np.float32(1.5))], (1, 1024, 512), "float32"
    )
    draft.result("REDUCE_MAX", [filled, draft.ints([1, 2])], (1,), "float32")
    plan = plan_of(draft.file())
    assert kinds_of(plan) == ["FILL", "REDUCE_MAX"]
    assert outputs_of(plan, [[]])[0][0].tolist() == [1.5]


def test_arithmetic_on_quantised_constants_runs_as_a_layer():
    draft = MovingDraft()
    draft.new_result("ADD", [draft.new_constant((9,), "int8") for _ in "ab"], (9,), "int8")
    assert kinds_of(assert_equals_litert(draft.file())) == ["ADD"]


def test_a_tensor_that_is_written_twice_is_refused():
    draft = MovingDraft()
    source = draft.input((4,), "float32")
    draft.add("NEG", [source], [draft.reshaped(source, [4])])
    with pytest.raises(InputError, match="produced twice"):
        plan_of(draft.file())
