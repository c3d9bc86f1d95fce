"""Schedules, through the plans that they give. Every plan has passed the checker's replay."""

import random
import threading
from dataclasses import replace

import pytest

import engine
from engine.check.graph import check_program
from engine.packing.table import STRATEGIES
from engine.runtimes.compiled.schedule.regions import MOST_LAYERS
from tests.codegen.drafts import VALID, RandomDraft
from tests.codegen.running import assert_exact, plan_of

SIDE = 32


def image_draft(channels=16, side=SIDE):
    d = RandomDraft()
    return d, d.new_input((1, side, side, channels), "int8")


def rings(plan):
    """By tensor, the rows that it has room for."""
    work = [each for region in plan.program.regions for each in region.work]
    rooms = {each: plan.program.values[each.output].size // each.row_bytes for each in work}
    return [room for each, room in rooms.items() if room < each.rows]


def overlaps(plan):
    return [region.overlap.distance for region in plan.program.regions if region.overlap]


def bottleneck():
    """16 channels become 96 and then 16 again, and the input is added."""
    d, x = image_draft()
    narrow = d.conv(d.depthwise(d.conv(x, 96, (1, 1))), 16, (1, 1))
    d.new_result("ADD", [x, narrow], d.shape_of(x), "int8")
    return d.file()


@pytest.mark.parametrize(("taps", "rows"), [(1, 1), (3, 2), (5, 3)])
def test_a_convolution_works_in_place_a_few_rows_below_its_input(taps, rows):
    d, x = image_draft()
    d.conv(x, 16, (taps, taps))
    plan = assert_exact(d.file(), kernel_scratch=0)
    assert (overlaps(plan), plan.peak) == ([rows * SIDE * 16], (SIDE + rows) * SIDE * 16)


def test_an_activation_works_exactly_on_its_input_which_is_optimal():
    d, x = image_draft()
    d.result_like("RELU", [x], d.shape_of(x))
    plan = assert_exact(d.file())
    assert (overlaps(plan), plan.peak, plan.optimal) == ([0], SIDE * SIDE * 16, True)


def test_the_wide_tensors_of_a_bottleneck_are_rings():
    plan = assert_exact(bottleneck(), kernel_scratch=0)
    assert rings(plan)[:2] == [3, 1]
    assert plan.peak <= SIDE * (SIDE * 16 + 4 * 96 + 3 * 16)
    assert not plan.optimal  # nothing is proved about other schedules


def test_the_layers_of_a_region_share_one_scratch_until_its_last_turn():
    plan = plan_of(bottleneck())
    (region,) = plan.program.regions
    (shared,) = (name for step in plan.program.steps for name in step.workspaces)
    assert plan.program.values[shared].size >= max(layer.turn_scratch for layer in plan.runtime.chain.layers) > 0
    # The first layer holds it, and has finished before the last rows of the output are written.
    output = plan.placed.addresses[region.work[-1].output]
    last_row = output._replace(offset=output.offset + (SIDE - 1) * SIDE * 16)
    faults = check_program(plan.program, {**plan.placed.addresses, shared: last_row})
    assert any({shared, region.work[-1].output} == set(fault.tensors) for fault in faults)


def test_a_budget_takes_the_simplest_schedule_that_fits():
    wide, smallest = SIDE * SIDE * 96, plan_of(bottleneck()).peak
    plain, overlapped, tight = (plan_of(bottleneck(), ram=ram) for ram in (3 * wide, 3 * wide // 2, smallest))
    assert plain.fits and overlapped.fits and tight.fits
    assert (rings(plain), overlaps(plain)) == ([], [])
    assert not rings(overlapped) and overlaps(overlapped)
    assert rings(tight)


def test_every_budget_from_the_smallest_up_is_met_and_none_below():
    file = bottleneck()
    smallest = plan_of(file, kernel_scratch=0).ram.total
    for ram in range(smallest, 8 * smallest, smallest // 3):
        assert plan_of(file, ram=ram).fits and plan_of(file, capacity=ram).fits
    missed = plan_of(file, ram=smallest - 1)
    assert (missed.ram.total, missed.verdict) == (smallest, "not found")
    assert plan_of(file, ram=SIDE * SIDE * 16 - 1).verdict == "impossible"  # the input alone is larger


def test_a_region_reaches_through_a_global_pool():
    d, x = image_draft(1)
    d.pool("AVERAGE_POOL_2D", d.conv(x, 64), (SIDE, SIDE), (1, 1))
    assert assert_exact(d.file()).peak < SIDE * SIDE + 2 * SIDE * 64


def test_input_by_rows_never_holds_the_image():
    d, x = image_draft(side=64)
    d.conv(d.conv(x, 4, strides=(2, 2)), 4, strides=(2, 2), padding=VALID)
    whole, by_rows = plan_of(d.file()), assert_exact(d.file(), input_by_rows=True)
    assert by_rows.peak < whole.peak / 10


def test_input_by_rows_needs_an_image():
    d = RandomDraft()
    d.dense(d.new_input((1, 8), "int8"), 4)
    with pytest.raises(engine.InputError, match=r"`input_by_rows` needs a first input of shape .* \[1, 8\]"):
        plan_of(d.file(), input_by_rows=True)


def test_distances_that_add_up_are_counted():
    """Each convolution alone would start two rows below the one before."""
    d, x = image_draft()
    for _ in range(6):
        x = d.conv(x, 16)
    assert assert_exact(d.file()).peak <= (SIDE + 6 * 2) * SIDE * 16


def test_no_region_is_longer_than_the_stack_allows():
    d, x = image_draft(1, 400)
    for _ in range(MOST_LAYERS + 10):
        x = d.depthwise(x, taps=(1, 1))
    d.pool("MAX_POOL_2D", x, (8, 8), (8, 8))
    assert max(len(region.work) for region in plan_of(d.file(), input_by_rows=True).program.regions) <= MOST_LAYERS


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_honours_rings_and_overlaps(strategy):
    assert assert_exact(bottleneck(), strategy=strategy, runs=1).peak >= plan_of(bottleneck()).peak


def test_a_search_that_is_stopped_still_gives_a_plan():
    stop = threading.Event()
    stop.set()
    model = plan_of(bottleneck()).model
    assert not engine.plan(model, engine.Options(runtime="compiled"), stop=stop).faults


def test_no_ring_and_no_distance_could_be_smaller():
    """The checker, which has arithmetic of its own, refuses each with one row or one unit less."""
    tried = 0
    for seed in range(12):
        rng, (d, x) = random.Random(seed), image_draft(16, 40)
        for _ in range(4):
            taps, stride = rng.choice((1, 2, 3, 5)), rng.choice((1, 1, 2))
            x = d.conv(x, rng.choice((16, 64)), (taps, 1), (stride, 1))
        plan = plan_of(d.file())
        program, addresses = plan.program, dict(plan.placed.addresses)
        for region in program.regions:
            for work in (each for each in region.work if each.row_bytes < program.values[each.output].size):
                value = program.values[work.output]
                if value.size < work.rows * work.row_bytes:
                    values = program.values | {work.output: value._replace(size=value.size - work.row_bytes)}
                    assert any(check_program(replace(program, values=values), addresses))
                    tried += 1
            if region.overlap and region.overlap.distance:
                address = addresses[region.overlap.output]
                moved = addresses | {region.overlap.output: address._replace(offset=address.offset + 16)}
                assert any(set(fault.tensors) == set(region.overlap[:2]) for fault in check_program(program, moved))
                tried += 1
    assert tried > 15
