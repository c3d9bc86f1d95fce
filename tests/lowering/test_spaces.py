import pytest

import engine
from engine import InputError
from tests.graphs import chain, graph, model_of, node, offsets, planned


def test_one_p2p_alias_moves_the_whole_symbol():
    nodes = [node("p", "x", "a"), node("q", "a", "r", alias={"r": "a"})]
    plan = planned(graph(nodes, "x", x=512, a=512, r={"size": 512, "space": "p2p"}))
    assert plan.address("a") == ("p2p", 0)
    assert plan.peak == 512


def test_aliases_in_two_named_spaces_clash():
    nodes = [node("p", "", "a"), node("q", "a", "r", alias={"r": "a"})]
    with pytest.raises(InputError, match="nodes 'p' and 'q' clash"):
        planned(graph(nodes, a={"size": 1, "space": "sram"}, r={"size": 1, "space": "p2p"}))


def test_input_offsets_select_a_slice_and_l1_keeps_its_preset():
    nodes = [node("p", "", "a tile"), node("q", "a tile", input_offsets=[256, 64])]
    plan = planned(graph(nodes, a={"size": 1024, "offset": 8192}, tile={"size": 100, "space": "l1", "offset": 8}))
    table = engine.node_table(plan)
    assert table[table.node == "q"].offset.tolist() == [8448, 64]
    assert plan.address("tile") == ("l1", 8)


def test_weights_follow_each_other_by_their_data_length():
    weight = {"shape": [128], "dtype": "float32", "kind": "constant"}
    plan = planned(graph([node("n", "u w")], u=weight, w=weight))
    assert (offsets(plan, "u w"), plan.spaces["weights"].peak, plan.peak) == ([512, 1024], 1536, 0)


def test_an_empty_tensor_takes_no_space_at_offset_zero():
    plan = planned(chain(512, 0, 512))
    assert (plan.address("t1").offset, plan.peak) == (0, 1024)


def test_the_arena_limit_counts_p2p_and_zero_copy_memory():
    document = chain(13 * 2**30, 13 * 2**30, 0)
    planned(document)
    document["tensors"]["t2"] = {"size": 1, "space": "p2p"}
    with pytest.raises(InputError, match="above the limit of 27,917,287,424"):
        planned(document)


def test_a_comparison_marks_only_the_strategies_above_the_limit():
    plans = engine.compare(model_of(chain(*[512] * 6)), engine.Options(arena_limit=2048))
    assert [plan.strategy for plan in plans if plan.faults] == ["naive"]


@pytest.mark.parametrize(
    ("pins", "cause"), [({"t1": 100}, "breaks the alignment"), ({"t1": 512, "t2": 512}, "'t1' and 't2' share bytes")]
)
def test_pins_that_cannot_hold_are_refused(pins, cause):
    document = chain(*[512] * 4)
    for name, offset in pins.items():
        document["tensors"][name]["offset"] = offset
    with pytest.raises(InputError, match=cause):
        planned(document)


def test_an_external_tensor_has_no_address():
    document = chain(512, 512, 512)
    document["tensors"]["t0"]["external"] = True
    plan = planned(document)
    assert (plan.address("t0"), plan.peak) == (None, 1024)
    assert "512 bytes: 't0'" in plan.not_counted[0]
