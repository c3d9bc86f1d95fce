"""Small inputs for the dashboard's tests."""

import json
import time
from dataclasses import replace

from onnx import TensorProto, helper, save

import engine
from benchmarks.generate import tiling
from tests.graphs import graph, node, planned
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.plans import planned as plan_for
from workbench.dashboard.session.query import Focus, View, Zoom
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.frame import frame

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


def write_hard_list(path):
    """A search on it runs for as long as it may."""
    hard = tiling(1, 500)
    ids = [f"{path.parent.name}/{name}" for name in hard.ids]  # a server knows a file, and its searches, by its bytes
    return write_list(path, zip(ids, hard.lower, hard.upper, hard.size, strict=True))


def with_zeroed_offsets(path):
    """A TFLite model whose stored plan puts every tensor at offset 0."""
    plan = engine.plan(engine.load(path))
    zeroed = {name: replace(space, offsets=0 * space.offsets) for name, space in plan.spaces.items()}
    return engine.embed(replace(plan, spaces=zeroed), force=True).content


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
    return Scene(CurrentPlan.of(plan), View(**view or {}), Focus(**focus), Zoom(**zoom or {}))


def current_plan(state, request, tab="tab"):
    """The plan that a tab shows once its jobs have ended."""
    while not (made := plan_for(Visit(state, tab, request), request)).outcome.has_ended:
        time.sleep(0.01)
    if made.outcome.error:
        raise made.outcome.error
    return made.current


def final_frame(state, query, tab="tab"):
    while (drawn := frame(Visit(state, tab, query)))["isWaiting"]:
        time.sleep(0.01)
    return drawn


def residual_scene(strategy="greedy", capacity=None, **state):
    return scene_of(planned(RESIDUAL, strategy, capacity=capacity), **state)


def planned_list(folder, rows, header="id,lower,upper,size", strategy="greedy"):
    return engine.plan(engine.load(write_list(folder / "list.csv", rows, header)), engine.Options(strategy=strategy))
