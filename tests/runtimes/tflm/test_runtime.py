import pytest

import engine
from engine import Options
from tests.formats.tflite.models import G, Op, T, chain, loaded, two_branches, with_scratch

CUSTOM = G([T("x", (1024,)), T("y", (1024,))], [Op("MyOp", "x", "y")])


def ram(model, **options):
    return engine.plan(model, Options(**options)).ram


def test_scratch_is_named_by_node_and_lies_clear_of_its_tensors():
    plan = engine.plan(loaded(with_scratch(1024)))
    assert [cost.node for cost in plan.ram.costs if cost.scratch >= 4096] == ["MEAN_2"]
    largest = max((reserved for reserved in plan.ram.reserved if reserved.node), key=lambda reserved: reserved.size)
    assert (largest.node, largest.size) == ("MEAN_2", 4096)
    assert abs(plan.address("b").offset - largest.offset) >= 4096
    assert plan.ram.reserved[-1].offset + plan.ram.reserved[-1].size == plan.ram.total


def test_costs_follow_the_nodes_into_a_new_order():
    plan = engine.plan(loaded(two_branches()), Options(reorder=True))
    assert plan.is_reordered
    assert [(cost.node, cost.op) for cost in plan.ram.costs] == [(step.name, step.op) for step in plan.program.steps]


def test_a_custom_operator_makes_a_floor_until_its_bytes_are_given():
    floor, known = ram(loaded(CUSTOM)), ram(loaded(CUSTOM), operator_bytes={"MyOp": (160, 320)})
    assert (floor.has_unknown_part, floor.exact, known.exact) == (True, False, True)
    assert "MyOp" in floor.unknown[0]
    assert known.parts["scratch"] == 320
    assert known.total - floor.total in range(480, 480 + 17)  # the request's handle may take 16 more


def test_bytes_for_a_misspelt_operator_are_noted():
    assert "given for Nope, but" in ram(loaded(CUSTOM), operator_bytes={"Nope": (8, 0)}).notes[-1]


def test_a_measurement_adds_what_was_not_known_and_is_never_exact():
    floor = ram(loaded(CUSTOM))
    measured = ram(loaded(CUSTOM), measured_ram=floor.as_given + 500)
    assert (measured.total, measured.as_given) == (floor.total + 500, floor.as_given + 500)
    assert (measured.has_unknown_part, measured.exact) == (False, False)


def test_a_measurement_below_the_computed_figure_lowers_nothing():
    low = ram(loaded(CUSTOM), measured_ram=100)
    assert (low.total, low.has_unknown_part) == (ram(loaded(CUSTOM)).total, True)
    assert "100 bytes" in low.notes[-1]


def test_a_vela_model_needs_the_arena_of_its_stored_plan():
    plan = engine.plan(loaded(G([T("x"), T("y")], [Op("ethos-u", "x", "y")]), offsets=(0, 4096)))
    assert (plan.ram.parts["tensors"], plan.ram.total) == (4096 + 64, plan.ram.as_given)
    assert all(plan.runtime.objection(option) for option in ("reorder", "in_place", "pools", "align"))
    assert plan.runtime.objection("kernels") is None


@pytest.mark.parametrize("kernels", ["reference", "cmsis-nn"])
def test_models_that_share_an_arena_run_in_it(board, kernels):
    shared = engine.plan([loaded(chain()), loaded(with_scratch())], Options(kernels=kernels))
    contents = [engine.embed(plan).content for plan in shared.plans]
    assert shared.ram.total < sum(plan.ram.total for plan in shared.plans)
    assert board.run(kernels, *contents, arena=shared.ram.total)
    assert not board.run(kernels, *contents, arena=shared.ram.total - 16)
