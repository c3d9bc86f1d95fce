import pytest

from engine.base.processes import CrashedError
from engine.deploy.compiled.agreement import agreement
from engine.deploy.compiled.inputs import seeded_runs
from engine.runtimes.compiled.schedule.regions import MOST_LAYERS
from tests.codegen.board.emulator import needs_board, run_on_board
from tests.codegen.drafts import RandomDraft
from tests.codegen.networks.every_kernel import every_kernel
from tests.codegen.networks.trial import random_plan, runs_and_results
from tests.codegen.running import code_of, plan_of

pytestmark = needs_board
STACK = 1024


def small(channels=4):
    d = RandomDraft()
    d.conv(d.depthwise(d.conv(d.new_input((1, 16, 8, 3), "int8"), channels)), channels)
    return plan_of(d.file())


def assert_outputs_equal(plan, core):
    runs, _, due = runs_and_results(plan)
    results = run_on_board(plan, runs, core)
    for result, expected in zip(results, due, strict=True):
        for output, found in zip(plan.runtime.networks[0].outputs, result.trace.outputs, strict=True):
            assert found.tolist() == expected[output.name].tolist()
    return results


@pytest.mark.parametrize(("name", "core"), [("kws_ref_model", "cortex-m4"), ("hey_jarvis", "cortex-m0")])
def test_a_public_model_gives_the_interpreters_outputs(name, core, public_data):
    assert_outputs_equal(plan_of((public_data / "tflite" / f"{name}.tflite").read_bytes()), core)


@pytest.mark.parametrize(("seed", "core"), [(100, "cortex-m0"), (101, "cortex-m4"), (103, "cortex-m55")])
def test_a_random_network_is_exact_in_every_tensor(seed, core):
    plan = random_plan(seed)
    runs, interpreter, due = runs_and_results(plan)
    traces = [each.trace for each in run_on_board(plan, runs, core, due=due)]
    found = agreement(plan, runs, traces, due, interpreter)
    assert len(found.tensors) > 5
    assert not found.steps


def test_instructions_are_counted():
    narrow, wide = (assert_outputs_equal(small(channels), "cortex-m4")[0].instructions for channels in (4, 16))
    multiplications = 16 * 8 * 9 * 16 * (3 + 1 + 16)
    assert multiplications / 2 < wide < 30 * multiplications
    assert 2 * narrow < wide


def test_a_write_beside_the_arena_is_caught():
    plan = small()
    name, source, header = code_of(plan)
    header = header.replace(f"ARENA_BYTES {plan.ram.total} ", f"ARENA_BYTES {plan.ram.total - 16} ")
    with pytest.raises(CrashedError, match="outside its arena"):
        run_on_board(plan, runs_and_results(plan)[0], code=(name, source, header))


def stack_of(plan):
    """Unoptimised code for the smallest core takes the most."""
    runs = seeded_runs(plan.runtime.networks[0].inputs, [1], 0)
    return run_on_board(plan, runs, "cortex-m0", ["-O0"])[0].stack


def pools(count, **options):
    d = RandomDraft()
    x = d.new_input((1, 200, 2, 16), "int8")
    for _ in range(count):
        x = d.pool("MAX_POOL_2D", x, taps=(2, 1), strides=(1, 1), padding=0)
    d.new_result("MEAN", [x, d.ints([1, 2])], (1, 16), "int8")
    return plan_of(d.file(), **options)


def test_the_deepest_kernel_in_the_longest_region_stays_below_1_kib_of_stack():
    region = pools(MOST_LAYERS - 2, input_by_rows=True)
    assert [len(each.work) for each in region.program.regions] == [MOST_LAYERS]
    for_region = stack_of(region) - stack_of(pools(1, ram=2**30))
    assert for_region > MOST_LAYERS
    assert stack_of(plan_of(every_kernel(), ram=2**30)) + for_region < STACK


def test_the_stack_does_not_grow_with_layers_or_operands():
    d = RandomDraft()
    x = d.new_input((1, 4, 2, 1), "float32")
    parts = [x := d.pool("MAX_POOL_2D", x, strides=(1, 1), padding=0) for _ in range(300)]
    d.result_like("CONCATENATION", parts[:100], (1, 4, 2, 100), axis=3)
    d.result_like("ADD_N", parts[:100], (1, 4, 2, 1))
    assert stack_of(plan_of(d.file(), ram=2**30)) < STACK
