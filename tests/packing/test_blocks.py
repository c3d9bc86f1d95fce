import pytest

from engine.base.arrays import UNSET
from engine.packing.blocks.classes import binary_classes
from engine.packing.blocks.strategies import binary
from engine.packing.problem import SearchLimits, plain_problem
from tests.graphs import chain, graph, node, offsets, planned

MIB = 2**20


def with_workspace():
    document = chain(1024, 8192, 1024, 2048, 1000, 512)
    document["nodes"][2]["workspaces"] = [3000]
    return document


@pytest.mark.parametrize(
    ("strategy", "expected", "cursor", "peak"),
    [
        ("binary", [0, 8192, 0, 2048, 8192, 9216, 9728], 9728, 10752),
        ("max", [0, 8192, 0, 9216, 9216, 12288, 12800], 12800, 13824),
    ],
)
def test_the_worked_example(strategy, expected, cursor, peak):
    plan = planned(with_workspace(), strategy)
    assert offsets(plan, "t1 t2 t3 n3:workspace0 t4 t5 t0") == expected
    assert (plan.spaces["main"].blocks.cursors[strategy], plan.peak) == (cursor, peak)


def test_priority_keeps_the_blocks_of_the_winner():
    blocks = planned(with_workspace(), "priority").spaces["main"].blocks
    assert (blocks.strategy, blocks.classes) == ("binary", (1024, 2048, 3000, 8192))
    assert blocks.cursors == {"binary": 9728, "max": 12800}
    assert (blocks.parent != UNSET).sum() == 2


def test_max_can_win():
    document = chain(512, 1024, 2048, 4096, 1024, 512)
    assert [planned(document, name).peak for name in ("binary", "max", "priority")] == [8192, 7168, 7168]


def test_binary_wins_a_tie():
    assert planned(chain(512, 512, 512), "priority").spaces["main"].blocks.strategy == "binary"


@pytest.mark.parametrize(
    ("sizes", "classes"),
    [
        ([512, 512, 1024, 1024, 2048, 4096], (1024, 4096)),
        ([32, 64, 100, 400], (64, 100, 400)),
        ([512], (512,)),
        ([], ()),
        ([512] * 60 + [9 * MIB] * 2 + [64 * MIB], (512, 9 * MIB, 64 * MIB)),
        ([512] * 60 + [7 * MIB] * 2 + [64 * MIB], (512, 64 * MIB)),
    ],
)
def test_size_classes(sizes, classes):
    assert binary_classes(sizes) == classes


def test_the_most_recently_freed_block_is_taken():
    nodes = [node("p", "x", "a b"), node("q", "a b", "c"), node("r", "c", "d"), node("s", "d", "y")]
    plan = planned(graph(nodes, "x", "y", x=512, a=512, b=512, c=512, d=512, y=512), "max")
    assert plan.address("d") == plan.address("b") != plan.address("a")


@pytest.mark.parametrize("source", ["c", "b"])
def test_a_block_passes_to_another_stream_by_nesting(source):
    nodes = [node("a", "x", "a"), node("b", "a", "b"), node("c", "b", "c"), node("d", source, "d", stream=1)]
    nodes.append(node("y", "d c", "y", stream=1))
    plan = planned(graph(nodes, "x", "y", x=512, a=4096, b=512, c=512, d=2048, y=512), "binary")
    assert 0 <= plan.address("d").offset - plan.address("a").offset <= 2048


def test_a_block_read_on_another_stream_is_never_freed():
    document = chain(512, 1024, 1024, 1024, 1024, 512)
    document["nodes"][1]["stream"] = 1
    assert len(set(offsets(planned(document, "max"), "t1 t2 t3 t4"))) == 4
    assert len(set(offsets(planned(document), "t1 t2 t3 t4"))) == 2


def test_a_block_nests_between_the_tenants_of_another():
    problem = plain_problem([0, 2, 4], [1, 3, 5], [4096, 600, 4096])
    assert binary(problem, SearchLimits()).offsets.tolist() == [0, 0, 0]


def test_an_unread_output_beside_a_read_one_is_freed():
    nodes = [node("p", "x", "a unread"), node("q", "a", "b"), node("r", "b", "y")]
    plan = planned(graph(nodes, "x", "y", x=512, a=512, unread=512, b=512, y=512), "max")
    assert plan.address("b") == plan.address("unread")


@pytest.mark.parametrize(("op", "takes", "gives"), [("Conv", 1, 1), ("ZerosLike", 0, 0), ("FastrcnnPredictions", 1, 0)])
def test_some_operators_keep_their_blocks_under_the_block_strategies_alone(op, takes, gives):
    document = chain(*[512] * 7)
    document["nodes"][2]["op"] = op
    plan = planned(document, "max")
    assert (plan.address("t3") == plan.address("t1"), plan.address("t5") == plan.address("t3")) == (takes, gives)
    assert planned(document).peak == 4 * 512


def test_other_spaces_follow_the_strategy_that_wins_in_main():
    document = chain(512, 1024, 2048, 4096, 1024, 512)
    document["tensors"]["shared"] = {"size": 512, "space": "p2p"}
    document["nodes"][0]["outputs"].append("shared")
    assert planned(document, "priority").spaces["p2p"].blocks.strategy == "max"


def test_blocks_go_round_pinned_buffers():
    document = chain(512, 1024, 1024, 1024, 512)
    document["tensors"]["t2"]["offset"] = 512
    assert offsets(planned(document, "binary"), "t2 t1") == [512, 1536]
