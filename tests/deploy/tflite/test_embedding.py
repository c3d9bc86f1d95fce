from dataclasses import replace

import pytest

import engine
from engine import Options, embed
from engine.base.errors import InputError, VerdictError
from engine.formats.tflite.editor import ORDER_METADATA
from engine.formats.tflite.file import read_file
from tests.formats.tflite.models import (
    G,
    Op,
    T,
    branching,
    build,
    chain,
    loaded,
    looping,
    residual,
    saved,
    two_branches,
    with_scratch,
)

WIDE = 1024  # floats, so that the tensors decide the arena and not the records at start-up


def planned(model, **options):
    return engine.plan(model, Options(**options))


def checked(embedded, **options):
    return engine.verify(engine.load(embedded.content), None, Options(**options))


def operators(embedded):
    return [operator.op for operator in read_file(embedded.content).subgraphs[0].operators]


@pytest.mark.parametrize("graphs", [[chain()], branching(), looping()], ids=["chain", "if", "while"])
def test_the_embedded_plan_reads_back_and_passes(graphs):
    plan = planned(loaded(*graphs))
    stored = checked(embed(plan))
    assert (stored.model.content, stored.faults, stored.peak) == (plan.model.content, (), plan.peak)
    assert all(stored.address(name) == plan.address(name) for name in plan.model.content.tensors)
    assert stored.ram.as_given == stored.ram.total == plan.ram.total


def test_only_activations_get_offsets():
    tensors = [
        T("x"),
        T("w", data=bytes(64)),
        T("state", variable=True),
        T("handle", (), "RESOURCE"),
        T("idle"),
        T("y"),
    ]
    plan = planned(loaded(G(tensors, [Op("MyOp", "x w state", "y handle")])))
    x, y = (plan.address(name).offset for name in "xy")
    assert read_file(embed(plan).content).offsets == (x, -1, -1, -1, 0, y)


def test_a_shared_subgraph_is_left_to_the_runtime():
    offsets = read_file(embed(planned(loaded(*branching(calls=2))), force=True).content).offsets
    assert min(offsets[:4]) >= 0
    assert set(offsets[4:]) == {-1}


def test_a_chosen_strategy_that_is_worse_than_the_file_needs_force():
    plan = planned(loaded(residual(WIDE)), strategy="naive")
    with pytest.raises(InputError, match=f"{plan.ram.total:,} bytes, and the file as it is only {plan.ram.as_given:,}"):
        embed(plan)
    assert any("by force" in note for note in embed(plan, force=True).notes)


def test_a_better_plan_in_the_file_stays():
    first = embed(planned(loaded(residual(WIDE)), in_place=True))
    again = embed(planned(engine.load(first.content)))
    assert (again.content, again.ram.total) == (first.content, first.ram.total)


def test_an_unsafe_stored_plan_is_replaced_although_it_is_smaller():
    embedded = embed(planned(loaded(residual(WIDE), offsets=(0,) * 5)))
    assert embedded.ram.total > embedded.ram.as_given
    assert not checked(embedded).faults
    assert any("repairs" in note for note in embedded.notes)


def test_velas_plan_is_not_overwritten_unasked():
    model = loaded(G([T("x"), T("y")], [Op("ethos-u", "x", "y")]), offsets=(0, 4096))
    assert embed(planned(model)).content == model.source.content
    forced = embed(planned(model), force=True)
    assert any("Ethos-U" in note for note in forced.notes)
    assert forced.ram.parts["tensors"] == 128


def test_the_budget_is_that_of_the_whole_arena():
    plan = planned(loaded(chain()))
    assert embed(replace(plan, options=Options(ram=plan.ram.total))).content
    with pytest.raises(VerdictError, match=f"It needs {plan.ram.total:,}"):
        embed(replace(plan, options=Options(ram=plan.ram.total - 1)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "generic"}, "not generic"),
        ({"align": 4}, "multiple of 16"),
        ({"align": 24}, "multiple of 16"),
        ({"pools": {"sram": 128, "psram": None}}, "one arena"),
        ({"external": ("x",)}, "one arena"),
    ],
)
def test_force_does_not_write_what_the_runtime_cannot_follow(options, cause):
    plan = planned(loaded(residual()), **options)
    assert not plan.ram.exact
    with pytest.raises(InputError, match=cause):
        embed(plan, force=True)


def test_a_capacity_must_hold_the_scratch_too():
    plan = planned(loaded(with_scratch()))
    with pytest.raises(VerdictError, match="tensors and scratch"):
        embed(replace(plan, options=Options(capacity=plan.peak_with_scratch - 1)))


def test_a_kept_tensor_is_not_given_up_to_scratch_silently():
    with pytest.raises(InputError, match="scratch of node 'MEAN_2' on the kept tensor 'a'"):
        embed(planned(loaded(with_scratch()), keep=("a",)))


def test_a_reordered_model_is_written_in_its_new_order():
    plan = planned(loaded(two_branches()), reorder=True)
    embedded = embed(plan)
    assert operators(embedded) == ["PAD", "SLICE", "PAD", "SLICE", "MUL"]
    assert (checked(embedded).faults, checked(embedded).peak) == ((), plan.peak)


def test_operators_are_not_moved_unasked():
    graph = residual(WIDE)
    graph.ops.reverse()
    with pytest.raises(InputError, match="not in dependency order"):
        embed(planned(loaded(graph)), force=True)
    assert operators(embed(planned(loaded(graph), reorder=True)))[-1] == "SUB"


def test_operators_that_metadata_counts_are_not_moved():
    model = loaded(two_branches(), metadata={ORDER_METADATA: b"1"})
    assert operators(embed(planned(model, reorder=True))) == ["PAD", "PAD", "SLICE", "SLICE", "MUL"]


def test_a_decode_stays_directly_before_its_reader():
    """The first DECODE would be cheaper early, while less is alive, and the rest in another order."""
    graph = two_branches()
    graph = G([*graph.tensors, T("packed", data=b"\0"), T("w", (4,)), T("e", (4,))], graph.ops, outputs="y e")
    graph.ops[2:2] = [Op("TFLM_DECODE", "packed packed", "w"), Op("ADD", "x w", "e")]
    assert operators(embed(planned(loaded(graph), reorder=True))) == [op.op for op in graph.ops]


def test_an_in_place_plan_passes_only_for_kernels_that_allow_it():
    embedded = embed(planned(loaded(residual(WIDE)), in_place=True))
    assert not checked(embedded).faults
    assert checked(embedded, kernels="esp32s3").faults
    again = embed(planned(engine.load(embedded.content), kernels="esp32s3"))
    assert not checked(again, kernels="esp32s3").faults


@pytest.mark.parametrize("op", ["SQUEEZE", "RELU"])
def test_a_kernel_not_known_to_work_in_place_that_way_is_refused(op):
    model = loaded(G([*map(T, "xay")], [Op("TANH", "x", "a"), Op(op, "a", "y")]))
    with pytest.raises(InputError, match=f"{op} kernel is not known to allow"):
        embed(planned(model, in_place=True, in_place_ops={op: "view"}), force=True)


def test_a_faulty_plan_is_never_written():
    with pytest.raises(InputError, match="fails the check"):
        embed(engine.verify(loaded(residual(), offsets=(0,) * 5)), force=True)


def test_offsets_must_fit_32_bits():
    with pytest.raises(InputError, match="2 GiB that the runtime can address"):
        embed(planned(loaded(G([T("x", (2**29,)), T("y", (2**29,))], [Op("NEG", "x", "y")]))), force=True)


def test_a_file_that_changes_later_does_not_change_what_is_embedded(tmp_path):
    plan = planned(engine.load(saved(tmp_path, residual())))
    saved(tmp_path, chain())
    assert embed(plan).content.endswith(build(residual()))


def test_a_model_that_cannot_load_is_not_written_even_by_force():
    with pytest.raises(VerdictError, match="RANK"):
        embed(planned(loaded(G([T("x"), T("y")], [Op("RANK", "x", "y")]))), force=True)
