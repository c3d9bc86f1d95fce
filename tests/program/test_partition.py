import random

import networkx as nx
import pytest

from engine import InputError
from engine.export.loader.parts import LoadedModel, part_table
from engine.program.clusters import clusters
from tests.generate import random_graph
from tests.graphs import graph, node, offsets, planned, subgraph
from tests.simulator import simulate

UNKNOWN = {"shape": [-1], "dtype": "float32"}


@pytest.fixture
def hybrid():
    nodes = [node("A", "x v", "a"), node("W", "a", "w"), node("R", "w", "r"), node("B", "r a", "y")]
    nodes[0]["workspaces"] = [6144]
    variable = {"shape": [1000], "dtype": "float32", "kind": "variable"}
    return planned(graph(nodes, "x", "y", x=1024, a=2048, w=UNKNOWN, r=1024, y=1024, v=variable))


def test_each_static_part_is_planned_from_offset_zero(hybrid):
    table = part_table(hybrid)
    assert table.nodes.tolist() == ["A", "W", "R", "B"]
    assert table.arena.dropna().tolist() == [9216, 4096]
    assert hybrid.peak == hybrid.summary()["spaces"]["main"]["peak"] == 9216
    assert min(offsets(hybrid, "r@part1 a@part1 y@part1")) == 0


def test_run_time_tensors_are_listed_as_not_counted(hybrid):
    assert hybrid.address("w") is None
    assert "5,120 bytes: 'x', 'a', 'r', 'y'" in hybrid.not_counted[0]
    assert "unknown size are allocated at run time: 'w'" in hybrid.not_counted[1]


def test_queries(hybrid):
    model = LoadedModel(hybrid, device_id=3)
    totals = model.model()
    assert [totals[key] for key in ("largest_arena", "all_arenas", "variable_bytes")] == [9216, 13312, 5120]
    assert (totals["device_id"], totals["model_id"]) == (3, 0)
    assert model.graph("")["nodes"] == ["part0", "W", "R", "part1"]
    assert model.graph("")["outputs"] == [{"tensor": "y", "from": ["part1", 0]}]
    item = model.query("node", "R")
    assert [item[key] for key in ("id", "dynamic", "input_start", "readers")] == [2, True, 2, [[("part1", 0)]]]
    assert model.part("B")["spaces"] == {"main/part1": {"peak": 4096, "lower_bound": 4096}}
    assert model.tasks("W")["tasks"] == ["W"]
    assert [model.variable("v")[key] for key in ("size", "address")] == [4032, 30 * 2**30]
    assert [model.query(kind, "nobody") for kind in ("graph", "node", "part", "tasks", "variable")] == [None] * 5


def test_a_known_node_between_adjacent_dynamic_ones_is_absorbed():
    assert clusters([True, False, True], [(0, 1), (1, 2), (0, 2)]) == [([0, 1, 2], True)]
    assert clusters([True, False, True], [(0, 1), (1, 2)]) == [([0], True), ([1], False), ([2], True)]


def test_clusters_run_in_order_and_cannot_merge_further():
    for seed in range(200):
        rng = random.Random(seed)
        dynamic = [rng.random() < 0.25 for _ in range(14)]
        edges = [(rng.randrange(node), node) for node in range(1, 14) for _ in range(2)]
        found = clusters(dynamic, edges)
        position = {node: index for index, (members, _) in enumerate(found) for node in members}
        assert all(position[a] <= position[b] for a, b in edges)
        assert all(found[position[node]][1] for node in range(14) if dynamic[node])
        between = nx.DiGraph((position[a], position[b]) for a, b in edges if position[a] != position[b])
        assert not any(found[a][1] and found[b][1] for a, b in nx.transitive_reduction(between).edges)


def test_a_known_branch_of_a_dynamic_node_is_one_part():
    known = subgraph("known", "", "k", node("first", "x", "a"), node("second", "a", "k"))
    other = subgraph("other", "", "u", node("find", "x", "u"))
    nodes = [node("if", "x", "y", branches=[known, other])]
    plan = planned(graph(nodes, "x", "y", x=512, a=512, k=512, u=UNKNOWN, y=UNKNOWN))
    assert LoadedModel(plan).graph("known")["nodes"] == ["part0"]
    assert plan.peak == 3 * 512


def test_an_assign_does_not_overtake_a_dynamic_reader_of_its_variable():
    nodes = [node("make", "", "a"), node("read", "v a", "u"), node("set", "v a", "new", op="Assign")]
    plan = planned(graph(nodes, a=8, new=8, u=UNKNOWN, v={"size": 8, "kind": "variable"}))
    assert part_table(plan).nodes.tolist() == ["make", "read", "set"]


def test_a_bound_puts_a_figure_on_a_run_time_tensor():
    plan = planned(graph([node("n", "", "u")], u=UNKNOWN | {"max_size": 4000}))
    assert "up to 4,000 bytes" in plan.not_counted[0]


def test_a_virtual_node_needs_known_sizes():
    with pytest.raises(InputError, match="needs known sizes"):
        planned(graph([node("n", "x", "u", virtual="concat", axis=0)], "x", x=64, u=UNKNOWN))


@pytest.mark.parametrize("seed", range(25))
def test_random_hybrid_models_are_safe(seed):
    document = random_graph(seed, 25, 1 + seed % 2, rules=("atomic", "outputs", "branches", "loop", "p2p"))
    for each in random.Random(seed).sample(document["nodes"], min(2, len(document["nodes"]))):
        each["dynamic"] = True
    simulate(planned(document, "greedy"), seed)
