"""Small inputs for the dashboard's tests."""

import json

from onnx import TensorProto, helper, save

import engine
from tests.graphs import graph, node, planned
from workbench.scene import Scene
from workbench.shown import Shown
from workbench.state import Focus, View, Zoom

# step       0      1       2       3     4
# node       stem   expand  reduce  add   head
# x          ####
# skip       ###########################
# wide              ############
# narrow                    ###########
# sum                               ##########
# y                                       ####
RESIDUAL = graph(
    [
        node("stem", "x", "skip", op="Conv"),
        node("expand", "skip", "wide", op="Conv"),
        node("reduce", "wide", "narrow", op="Pool"),
        node("add", "skip narrow", "sum", op="Add"),
        node("head", "sum", "y", op="Gemm"),
    ],
    "x",
    "y",
    "generic",
    x=1024,
    skip=2048,
    wide=8192,
    narrow=2000,
    sum=2048,
    y=64,
)
RESIDUAL_PEAK = 2048 + 8192 + 2048

MARKUP = '<a href="https://example.invalid/">x</a></script><img src=x onerror=alert(1)>'
WITH_MARKUP = graph(
    [node(MARKUP + "node", "x", op=MARKUP) | {"outputs": [MARKUP]}, node("last", "", "y") | {"inputs": [MARKUP]}],
    "x",
    "y",
    "generic",
    x=64,
    y=64,
    **{MARKUP: 4096},
)


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def write_residual(folder):
    return write_json(folder / "residual.json", RESIDUAL)


def write_list(path, rows, header="id,lower,upper,size"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def write_onnx(path, batch=1):
    """Each Concat doubles its input, so the strategies differ."""
    nodes = [
        helper.make_node("Relu", ["x"], ["a"], "first"),
        helper.make_node("Concat", ["a", "a"], ["b"], "double", axis=1),
        helper.make_node("Concat", ["b", "b"], ["c"], "again", axis=1),
        helper.make_node("ReduceMax", ["c"], ["d"], "shrink", axes=[1]),
        helper.make_node("Sigmoid", ["d"], ["y"], "last"),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 4, 64])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 1, 64])
    save(
        helper.make_model(helper.make_graph(nodes, "net", [x], [y]), opset_imports=[helper.make_opsetid("", 13)]), path
    )
    return path


def scene_of(plan, view=None, zoom=None, **focus):
    return Scene(Shown(plan), View(**view or {}), Focus(**focus), Zoom(**zoom or {}))


def residual_scene(strategy="greedy", capacity=None, **state):
    return scene_of(planned(RESIDUAL, strategy, capacity=capacity), **state)


def planned_list(folder, rows, header="id,lower,upper,size", strategy="greedy"):
    return engine.plan(engine.load(write_list(folder / "list.csv", rows, header)), engine.Options(strategy=strategy))
