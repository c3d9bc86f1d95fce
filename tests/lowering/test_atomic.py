import pytest

from engine import InputError
from engine.export.loader.addresses import clean_table
from tests.graphs import graph, life, node, offsets, planned, subgraph


def ranges(plan):
    return clean_table(plan)[["node", "offset", "size"]].to_numpy().tolist()


def test_atomic_nodes_share_one_clean_and_an_output_gets_its_own():
    workspaces = [{"size": 64, "owner": "f1"}, {"size": 128, "owner": "f2"}]
    nodes = [
        node("n0", "", "t"),
        node("n1", "t", "a", workspaces=[100], atomic_outputs=["a"], atomic_workspaces=[0]),
        node("n2", "t", "b", atomic_outputs=["b"]),
        node(
            "n3", "a b", "y", atomic_outputs=["y"], fused=["f1", "f2"], workspaces=workspaces, atomic_workspaces=[0, 1]
        ),
    ]
    plan = planned(graph(nodes, "", "y", t=4096, a=1056, b=544, y=544), "priority")
    assert offsets(plan, "a n1:workspace0 b") == [4096, 5632, 6144]
    assert ranges(plan) == [["atomic_clean", 4096, 3072], ["n3:clean", 7168, 1024], ["n3:clean", 8192, 1024]]
    assert plan.address("y").offset == 8192


def test_memory_is_live_from_the_clean_node():
    nodes = [node("n0", "", "t"), node("zero"), node("n1", "t", "u"), node("n2", "u", "a", atomic_outputs=["a"])]
    assert life(planned(graph(nodes, t=8, u=8, a=8)), "a") == (0, 5)
    nodes[-1]["cleaned_by"] = "zero"
    assert life(planned(graph(nodes, t=8, u=8, a=8)), "a") == (1, 4)


def cleaned_run(inputs="a b", **keys):
    nodes = [node("p", "", "a", **keys), node("q", "", "b")]
    nodes.append(node("sum", inputs, "y", continuous_inputs=True, atomic_inputs=True))
    return graph(nodes, "x" * ("x" in inputs), "y", a=1056, b=544, y=512, x=8)


@pytest.mark.parametrize("keys", [{}, {"atomic_outputs": ["a"]}])
def test_a_cleaned_run_is_one_range_to_the_end_of_its_guard(keys):
    assert ranges(planned(cleaned_run(**keys), "priority")) == [["atomic_clean", 1024, 3072]]


def test_a_cleaned_run_may_not_hold_an_input():
    with pytest.raises(InputError, match=r"would erase 'x'.*a copy"):
        planned(cleaned_run("a x"))


def test_an_atomic_piece_stays_in_its_concat_and_spares_its_neighbour():
    nodes = [node("q", "", "b"), node("zero"), node("p", "", "a", atomic_outputs=["a"], cleaned_by="zero")]
    plan = planned(graph([*nodes, node("cat", "a b", "w", virtual="concat")], a=60, b=100, w=160))
    assert (offsets(plan, "a b"), ranges(plan)) == ([0, 60], [["zero", 0, 60]])


def looping(**keys):
    body = subgraph("body", "", "", node("first"), node("add", "", "a", atomic_outputs=["a"], **keys))
    return graph([node("zero"), node("while", loop=[body])], a=8)


def test_a_loop_is_cleaned_in_every_iteration():
    steps = planned(looping()).program.steps
    assert [step.name for step in steps if step.scope == "body"][1:-1] == ["first", "add:clean", "add"]
    with pytest.raises(InputError, match="'zero' stands outside the loop"):
        planned(looping(cleaned_by="zero"))


def test_a_variable_is_never_zeroed():
    tensors = {"v": {"size": 8, "kind": "variable"}, "a": {"size": 8, "variable": "v"}}
    with pytest.raises(InputError, match="outlives the run"):
        planned(graph([node("add", "", "a", atomic_outputs=["a"])], **tensors))


def test_a_tensor_can_be_atomic_continuous_and_read_on_another_stream():
    nodes = [node("p", "", "a", atomic_outputs=["a"]), node("q", "", "b"), node("sum", "a b", continuous_inputs=True)]
    nodes += [node("side", "a", stream=1), node("late", "", "c")]
    plan = planned(graph(nodes, a=1024, b=1024, c=4096))
    first, second, late = offsets(plan, "a b c")
    assert second - first == 1024
    assert late + 4096 <= first or late >= first + 1024
