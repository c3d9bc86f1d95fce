from dataclasses import replace

import numpy as np
import pytest

import engine
from tests.formats.tflite.models import G, Op, T, ints, loaded

IMAGE = (1, 8, 12, 16)
POOL = {"filter_height": 3, "filter_width": 2, "stride_h": 2, "stride_w": 3}
INDICES = T("i", (5, 8, 1), "INT32", (np.arange(40, dtype="<i4") % 6).tobytes())
# By case: the operator, its options, the shape of x, its other input, and the output's stored and real shapes.
STALE = {
    "gather": ("GATHER", {"axis": -1}, (3, 6), INDICES, (1, 1, 1, 1), (3, 5, 8, 1)),
    "batched gather": ("GATHER", {"axis": 1, "batch_dims": 1}, (5, 6), INDICES, (1, 1, 1), (5, 8, 1)),
    "gather_nd": ("GATHER_ND", {}, (6, 7), INDICES, (1, 1, 7), (5, 8, 7)),
    "lookup": ("EMBEDDING_LOOKUP", {}, (6, 7), ints("i", 1, 5), (9, 9), (2, 7)),
    "depth to space": ("DEPTH_TO_SPACE", {"block_size": 2}, IMAGE, None, (1, 1, 1, 1), (1, 16, 24, 4)),
    "space to depth": ("SPACE_TO_DEPTH", {"block_size": 4}, IMAGE, None, (1, 1, 1, 1), (1, 2, 3, 256)),
    "same pool": ("L2_POOL_2D", POOL, IMAGE, None, (1, 1, 1, 1), (1, 4, 4, 16)),
    "valid pool": ("L2_POOL_2D", POOL | {"padding": 1}, IMAGE, None, (1, 1, 1, 1), (1, 3, 4, 16)),
    "matmul": ("BATCH_MATMUL", {"adj_y": True}, (3, 4, 6), T("i", (5, 6), data=bytes(120)), (1, 1, 60), (3, 4, 5)),
    "reshape": ("RESHAPE", {}, IMAGE, None, (-1, 4), (384, 4)),
}


def stale_model(*cases):
    """All results are alive together and then copied on, so each one's size shows in the arena and in the outputs."""
    tensors, first, second = [], [], []
    for number, case in enumerate(cases):
        op, options, shape, other, stored, real = STALE[case]
        x, i, stale, y = (f"{name}{number}" for name in ("x", "i", "stale", "y"))
        tensors += [T(x, shape), T(stale, stored), T(y, real), *([replace(other, name=i)] if other else [])]
        inputs = f"{i} {x}" if op == "EMBEDDING_LOOKUP" else f"{x} {i}" if other else x
        first.append(Op(op, inputs, stale, options))
        second.append(Op("NEG", stale, y))
    ends = (" ".join(f"{name}{number}" for number in range(len(cases))) for name in "xy")
    return loaded(G(tensors, first + second, *ends))


@pytest.mark.parametrize("case", STALE)
def test_a_shape_that_the_kernel_sets_is_the_one_planned(case):
    assert stale_model(case).content.tensors["stale0"].shape == STALE[case][-1]


def test_the_runtime_plans_with_those_shapes_too(tflite_micro):
    model = stale_model(*STALE)
    embedded = engine.embed(engine.plan(model))
    report = tflite_micro.run("reference", embedded.content, arena=embedded.ram.total)
    assert report["outputs"] == tflite_micro.run("reference", model.source.content)["outputs"]
    if tflite_micro.is_board:
        assert not tflite_micro.run("reference", embedded.content, arena=embedded.ram.total - 16)


@pytest.mark.parametrize(("op", "inputs"), [("GATHER", "x"), ("DEPTH_TO_SPACE", "x"), ("BATCH_MATMUL", "x x")])
def test_operands_that_the_kernel_refuses_leave_the_stored_shape(op, inputs):
    assert loaded(G([T("x"), T("y", (3,))], [Op(op, inputs, "y")])).content.tensors["y"].shape == (3,)
