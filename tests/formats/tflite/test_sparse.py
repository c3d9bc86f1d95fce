import numpy as np
import pytest

from engine.formats.tflite.file import FileTensor
from engine.formats.tflite.schema import defaults
from engine.formats.tflite.sparse import densified
from tests.codegen.moving import MovingDraft, assert_equals_litert, kinds_of

WEIGHTS = (np.arange(1, 49).reshape(6, 8) * np.kron([[1, 0], [0, 0], [1, 1]], np.ones((2, 4)))).astype("float32")


def dense_level(length):
    return {**defaults("DimensionMetadata"), "dense_size": length}


def compressed_level(edges, indices):
    vectors = {"array_segments": {"values": edges}, "array_indices": {"values": indices}}
    return {**defaults("DimensionMetadata"), "format": 1, "array_segments_type": 1, "array_indices_type": 1, **vectors}


def sparse(values, order, blocked, *levels):
    sparsity = {"traversal_order": order, "block_map": blocked, "dim_metadata": list(levels)}
    return FileTensor("weights", WEIGHTS.shape, "float32", values.tobytes(), rest={"sparsity": sparsity})


def by_columns():
    columns, rows = WEIGHTS.T.nonzero()
    edges = columns.searchsorted(range(9)).tolist()
    return sparse(WEIGHTS[rows, columns], (1, 0), (), dense_level(8), compressed_level(edges, rows.tolist()))


def in_blocks(edges=(0, 1, 1, 3), indices=(0, 0, 1), height=2):
    values = np.array([WEIGHTS[:2, :4], WEIGHTS[4:, :4], WEIGHTS[4:, 4:]])
    levels = dense_level(3), compressed_level(edges, indices), dense_level(height), dense_level(4)
    return sparse(values, (0, 1, 2, 3), (0, 1), *levels)


@pytest.mark.parametrize("tensor", [by_columns(), in_blocks()], ids=["columns", "blocks"])
def test_sparse_weights_compile_as_litert_reads_them(tensor):
    assert densified(tensor).data == WEIGHTS.tobytes()
    draft = MovingDraft()
    draft.tensors.append(tensor)
    weights = draft.result("DENSIFY", [0], WEIGHTS.shape, "float32")
    draft.result("FULLY_CONNECTED", [draft.input((1, 8), "float32"), weights, -1], (1, 6), "float32")
    assert kinds_of(assert_equals_litert(draft.file())) == ["FULLY_CONNECTED"]


@pytest.mark.parametrize(
    "fault", [{"edges": (0, 2, 1, 3)}, {"edges": (0, 3)}, {"indices": (0, 0, 2)}, {"height": 4}, {"height": 1}]
)
def test_a_faulty_description_is_not_followed(fault):
    tensor = in_blocks(**fault)
    assert densified(tensor) is tensor
