import pytest

from engine import InputError
from tests.graphs import chain, graph, life, node, offsets, planned, subgraph

SIZES = dict.fromkeys(["x", "a", "b", "c", "d", "e", "r", "i", "j", "o", "p", "y"], 1024)


def generic(nodes, outputs="y", **tensors):
    return graph(nodes, "x", outputs, "generic", **SIZES | tensors)


def test_inputs_live_from_the_start_and_outputs_to_the_end():
    plan = planned(generic([node("n0", "", "y"), node("n1", "x", "a"), node("n2", "a", "b")]))
    assert [life(plan, name) for name in "xyab"] == [(0, 2), (0, 3), (1, 3), (2, 3)]


@pytest.mark.parametrize("strategy", ["max", "best"])
def test_a_symbol_lives_until_the_last_read_of_any_member(strategy):
    nodes = [node("a", "x", "a"), node("r", "a", "r", alias={"r": "a"}), node("c", "r", "c"), node("d", "c", "d")]
    plan = planned(generic([*nodes, node("e", "d a", "y")], r=2000), strategy)
    assert life(plan, "r") == (0, 5)
    assert plan.address("a") == plan.address("r") != plan.address("d")
    assert plan.spaces["main"].space.stored[plan.homes["a"].buffer] == 2000


def test_branches_write_one_buffer_and_share_the_rest():
    then = subgraph("then", "i", "o", node("t1", "i", "b"), node("t2", "b", "o"))
    other = subgraph("else", "j", "p", node("e1", "j", "c"), node("e2", "c", "p"))
    plan = planned(generic([node("if", "x", "y", branches=[then, other])], b=8192, c=8192))
    assert len(set(offsets(plan, "o p y"))) == len(set(offsets(plan, "x i j"))) == 1
    assert plan.peak == 8192 + 2 * 1024


def loop(*body, after=()):
    nodes = [node("make", "x", "a"), node("start", "x", "b")]
    return generic([*nodes, node("while", "b", "y", loop=[subgraph("body", "i", "o", *body)]), *after])


def test_a_tensor_read_inside_a_loop_lives_until_the_loop_ends():
    plan = planned(loop(node("use", "i a", "c"), node("more", "c", "d"), node("next", "d", "o")))
    assert life(plan, "a") == (0, plan.program.step_of["while:exit"] + 1)
    assert life(plan, "c") == (4, 6)
    assert len(set(offsets(plan, "b i o y"))) == 1


def test_loop_state_may_be_updated_in_place_only_by_a_reference():
    planned(loop(node("next", "i", "o", alias={"o": "i"})))
    with pytest.raises(InputError, match=r"node 'next': tensor 'o' must share its bytes with 'i'.*a copy"):
        planned(loop(node("next", "i", "o")))


def test_loop_state_may_not_be_overwritten_before_its_last_read():
    with pytest.raises(InputError, match=r"nodes 'next' and 'late' clash.*a copy between them would resolve it"):
        planned(loop(node("next", "a", "o"), node("late", "i", "c")))


def test_a_loop_may_not_destroy_an_input_that_is_read_after_it():
    with pytest.raises(InputError, match="nodes 'next' and 'later' clash"):
        planned(loop(node("next", "a", "o"), after=[node("later", "b", "e")]))


def test_a_constant_cannot_be_loop_state():
    body = subgraph("body", "i", "o", node("next", "x", "o"))
    with pytest.raises(InputError, match="would take the place of 'a'"):
        planned(generic([node("while", "a", "y", loop=[body])], a={"size": 8, "kind": "constant"}))


def test_a_runtime_that_copies_needs_no_aliases():
    body = subgraph("body", "i", "o", node("next", "i", "o"))
    plan = planned(generic([node("while", "x", "y", loop=[body], copies=True)]))
    assert len(set(offsets(plan, "x i o y"))) == 4


def test_a_back_edge_joins_its_merge_and_holds_what_enters_the_loop():
    nodes = [node("make", "x", "a"), node("enter", "x", "b"), node("merge", "b", "i", merge=True, next_iteration="o")]
    nodes += [node("use", "i a", "c"), node("more", "c", "d"), node("next", "d", "o"), node("exit", "d", "y")]
    plan = planned(generic(nodes))
    assert len(set(offsets(plan, "b i o"))) == 1
    assert (life(plan, "a"), life(plan, "c")) == ((0, 7), (3, 5))


def test_order_through_a_branch_that_may_not_run_does_not_count():
    inner = subgraph("maybe", "", "", node("inner", stream=1))
    nodes = [
        node("side", "", "a", stream=1),
        node("if", branches=[inner, subgraph("skip", "", "")]),
        node("n", "", "b"),
    ]
    plan = planned(graph(nodes, target="generic", a=64, b=64))
    assert plan.peak == 128


def test_a_nested_subgraph_does_not_order_the_streams_around_it():
    inner = node("call", calls=[subgraph("inner", "", "", node("deep", "", "a", stream=1))])
    outer = node("outer", calls=[subgraph("body", "", "", inner, node("beside", "", "b", stream=1))])
    assert planned(graph([outer], target="generic", a=64, b=64)).peak == 128


@pytest.mark.parametrize(("after", "peak"), [([], 128), (["first"], 64)])
def test_only_an_edge_orders_two_streams(after, peak):
    nodes = [node("first", "", "a"), node("second", "", "b", stream=1, after=after)]
    assert planned(graph(nodes, target="generic", a=64, b=64)).peak == peak


@pytest.mark.parametrize(("keys", "expected"), [({"keep": True}, (0, 5)), ({"hold": True}, (1, 5)), ({}, (1, 3))])
def test_keep_and_hold(keys, expected):
    document = chain(*[64] * 6, target="generic")
    document["tensors"]["t2"] |= keys
    assert life(planned(document), "t2") == expected
