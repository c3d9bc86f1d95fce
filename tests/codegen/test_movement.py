from math import prod

import numpy as np
import pytest

from tests.codegen.every_value import assert_as_litert
from tests.codegen.moving import MovingDraft, assert_equals_litert, kinds_of
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

# TFLite Micro has no TILE and no ellipsis, and its SPACE_TO_BATCH_ND pads with a value that it never sets.
IN_MICRO = [
    "pad",
    "padv2",
    "mirror_pad",
    "slice",
    "strided_slice",
    "split",
    "split_v",
    "unpack",
    "pack",
    "concatenation",
    "transpose",
    "reshape",
    "space_to_depth",
    "depth_to_space",
    "batch_to_space_nd",
    "reverse_v2",
    "broadcast_to",
    "gather",
]
IN_LITERT = [*IN_MICRO, "tile", "fancy_slice", "space_to_batch_nd"]
LACKING_IN_LITERT = {
    "int16": {"space_to_depth", "depth_to_space"},
    "int64": {"split", "unpack"},
    "bool": {*IN_LITERT} - {"strided_slice", "slice", "concatenation", "transpose", "tile", "gather", "unpack"},
}


def chains(seed, dtype, methods, length, is_constant=False):
    """One chain that starts with each method."""
    draft = MovingDraft(seed)
    for first in methods:
        shape = draft.any_shape(4, 4) if "space" in first else draft.any_shape(1, 4)
        value = draft.new_constant(shape, dtype) if is_constant else draft.new_input(shape, dtype)
        for method in (first, *(draft.pick(*methods) for _ in range(length - 1))):
            if prod(draft.shape_of(value)) < 2000:
                value = getattr(draft, method)(value) or value
    return draft.file()


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_chains_of_moves_equal_the_interpreter(dtype):
    assert_exact(chains(len(dtype), dtype, IN_MICRO, 3), runs=2)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64", "bool"])
def test_every_type_equals_litert(dtype):
    methods = [each for each in IN_LITERT if each not in LACKING_IN_LITERT.get(dtype, ())]
    assert_equals_litert(chains(sum(dtype.encode()), dtype, methods, 2))


def test_moves_of_constants_are_worked_out():
    methods = [each for each in IN_LITERT if each not in ("concatenation", "padv2")]  # which add inputs
    plan = assert_equals_litert(chains(3, "int8", methods, 3, is_constant=True))
    assert set(kinds_of(plan)) == {"RESHAPE"}


def test_five_and_six_axes():
    draft = MovingDraft(1)
    for method in ("transpose", "tile", "mirror_pad", "concatenation", "reverse_v2"):
        getattr(draft, method)(draft.new_input((2, 3, 2, 2, 3, 2), "int8"))
    for method in ("pad", "slice", "strided_slice"):
        getattr(draft, method)(draft.new_input((2, 3, 2, 4, 3), "int8"))
    assert_equals_litert(draft.file())


def test_ends_given_as_offsets_and_a_size_left_open():
    draft = MovingDraft()
    source = draft.new_input((6, 8), "int8")
    lists = [draft.ints(each) for each in ([1, -2], [3, -4], [1, -2])]
    draft.result_like("STRIDED_SLICE", [source, *lists], (3, 2), offset=True)
    parts = [draft.tensor((6, size), "int8", **draft.scaling_of(source)) for size in (2, 5, 1)]
    draft.add("SPLIT_V", [source, draft.ints([2, -1, 1]), draft.ints(1)], parts, num_splits=3)
    assert_equals_litert(draft.file())


def test_a_concatenation_rescales_uint8_and_skips_what_is_empty():
    draft = MovingDraft()
    parts = [draft.new_input((1, 8, 9, depth), "uint8", extent) for depth, extent in ((5, 1), (7, 9), (0, 4), (1, 4))]
    draft.inputs.remove(parts[2])
    draft.result("CONCATENATION", parts, (1, 8, 9, 13), "uint8", **draft.scaling_of(parts[3]), axis=3)
    assert_equals_litert(draft.file())


def lookups(index_type):
    draft = MovingDraft()
    indices = draft.input((2, 3), index_type, scale=None)
    draft.result_like("GATHER", [draft.new_constant((5, 4), "int8"), indices], (2, 3, 4))
    table = draft.new_input((2, 3, 5, 2), "float32")
    draft.result_like("GATHER", [table, indices], (2, 3, 3, 2), axis=2, batch_dims=1)
    draft.result_like("GATHER_ND", [draft.new_constant((5, 5, 5, 3), "int8"), indices], (2, 3))
    draft.result_like("GATHER_ND", [table, draft.ints([[[1, 2]], [[0, 1]]])], (2, 1, 5, 2))
    draft.result_like("GATHER_ND", [draft.new_constant((2, 3, 4), "int8"), draft.ints([[1, 2], [0, 1]])], (2, 4))
    if index_type == "int32":
        listed, words = draft.reshaped(indices, [6]), draft.weights((5, 8), "int8", per_channel=False)
        draft.result("EMBEDDING_LOOKUP", [listed, words], (6, 8), "float32")
        draft.result("EMBEDDING_LOOKUP", [listed, words], (6, 8), "int8", **draft.scaling_of(words))
    return draft.file(), draft.noise((2, 3, 5, 2), "float32")


def test_computed_indices():
    indices = np.array([[4, 0, 2], [1, 1, 3]])
    file, table = lookups("int32")
    assert_exact(file, [[indices.astype("int32"), table]])
    assert_as_litert(lookups("int64")[0], [[indices, table]])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_an_index_outside_its_table_gives_the_nearest_entry(dtype):
    (file, table), limits = lookups(dtype), np.iinfo(dtype)
    wild = np.array([[5, -1, limits.max], [limits.min, limits.max // 2 + 2, 3]], dtype)
    found, due = outputs_of(plan_of(file), [[wild, table], [wild.clip(0, 4), table]])
    assert [each.tolist() for each in found] == [each.tolist() for each in due]


def test_a_shuffle_a_crop_a_pad_and_a_skip_connection_pass_rows_through_rings():
    draft = MovingDraft()
    wide = draft.conv(draft.new_input((1, 64, 8, 1), "int8"), 16)
    shuffled = draft.reshaped(draft.transposed(draft.reshaped(wide, [1, 64, 8, 2, 8]), [0, 1, 2, 4, 3]), [1, 64, 8, 16])
    cropped = draft.sliced(shuffled, [0, 1, 0, 0], [1, 62, 8, 16])
    padded = draft.padded(cropped, [[0, 0], [1, 1], [0, 0], [0, 0]], "MIRROR_PAD")
    spread = draft.result_like("DEPTH_TO_SPACE", [draft.joined([wide, padded], 3)], (1, 128, 16, 8), block_size=2)
    draft.conv(spread, 1, strides=(2, 2))
    assert assert_exact(draft.file()).ram.total < 64 * 8 * 16 / 2


def faulty(op, shapes, made, *lists, **options):
    draft = MovingDraft()
    sources = [draft.input(shape, "int8") for shape in shapes]
    others = [draft.input((2,), "int32") if each is None else draft.ints(each) for each in lists]
    draft.result(op, [*sources, *others], made, "int8", **options)
    return draft.file()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (faulty("SLICE", [(4, 4)], (2, 2), [3, 0], [2, 2]), "reaches outside"),
        (faulty("SLICE", [(4, 4)], (2, 2), None, [2, 2]), "start is not constant"),
        (faulty("STRIDED_SLICE", [(4,)], (2,), [0], [2], [0]), "strides is 0"),
        (faulty("STRIDED_SLICE", [(4,)], (), [4], [5], [1], shrink_axis_mask=1), "outside its input"),
        (faulty("STRIDED_SLICE", [(4,)], (2,), [0, 0], [2, 2], [1, 1]), "more axes"),
        (faulty("PAD", [(4,)], (3,), [[-1, 0]]), "negative"),
        (faulty("PAD", [(4,)], (4,), [[2**30, 2**30]]), "its inputs give"),
        (faulty("MIRROR_PAD", [(2,)], (4,), [[2, 0]]), "wider"),
        (faulty("TRANSPOSE", [(2, 2)], (2, 2), [1, 1]), "twice"),
        (faulty("CONCATENATION", [(2, 2), (3, 3)], (5, 2)), "do not fit"),
        (faulty("CONCATENATION", [(2, 2), (2,)], (2, 3), axis=1), "number of axes"),
        (faulty("CONCATENATION", [(2,), (3,)], (5,), axis=1), "axis 1"),
        (faulty("CONCATENATION", [(2,), (3,)], (5,), scale=0.5), "not quantised as"),
        (faulty("DEPTH_TO_SPACE", [(1, 2, 2, 6)], (1, 4, 4, 1), block_size=2), "do not divide"),
        (faulty("BATCH_TO_SPACE_ND", [(3, 2, 1)], (1, 4, 1), [2], [[0, 0]]), "do not suit"),
        (faulty("BROADCAST_TO", [(2,)], (3,), [3]), "cannot be broadcast"),
        (faulty("GATHER", [(4,)], (2,), [0, 4]), "outside its table"),
        (faulty("RESHAPE", [(4,)], (2, 2), None), "only when the model runs"),
        (faulty("RESHAPE", [(4,)], (5,), [5]), "differ in type or size"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refusals(file, cause):
    assert cause in refusal(file)
