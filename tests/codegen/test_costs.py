"""Where a test of the table fails after a change to a kernel, run `python -m benchmarks.compiled_costs`."""

import re

import numpy as np
import pytest

import engine
from engine.codegen import library
from engine.codegen.costs.entries import stem
from engine.codegen.costs.measured import COSTS
from engine.codegen.source import source_of
from engine.codegen.subject import Subject
from engine.deploy.compiled.inputs import seeded_runs
from engine.formats.tflite.editor import write_file
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS
from tests.codegen.board.emulator import instructions_by_step, needs_board, run_on_board
from tests.codegen.drafts import RELU, RandomDraft
from tests.codegen.networks.every_kernel import every_kernel
from tests.codegen.networks.strained import strained_network
from tests.codegen.networks.trial import random_plan, runs_and_results
from tests.codegen.running import plan_of


def on_board(plan):
    return run_on_board(plan, seeded_runs(plan.runtime.networks[0].inputs, [1], 0))[0]


def test_every_kernel_has_an_entry():
    kernels = {
        re.sub(r"(_[TU])+$", "", stem(name))
        for name in library.definitions()
        if re.search(rf"void {name}\([^,]*, int32_t turn", library.definition(name))
    }
    measured = {name.split()[0] for table in COSTS.values() for name in table}
    assert len(kernels) > 40
    assert kernels - set(map(stem, library.identifiers("".join(library.needed_by(measured))))) == set()


@needs_board
@pytest.mark.parametrize("kernels", ["dsp", "helium"])
def test_no_kernel_has_drifted_from_its_entry(kernels):
    """These layers are tiny, and the functions of the maths library depend on their values."""
    plan = plan_of(every_kernel(kernels=kernels), kernels=kernels, ram=2**30)
    subject = Subject(plan, "model")
    pairs = zip(instructions_by_step(plan).items(), subject.instructions, strict=True)
    ratios = {(step, subject.calls_at(step)[-1].kernel): (due + 100) / (found + 100) for (step, found), due in pairs}
    assert {layer: ratio for layer, ratio in ratios.items() if not 0.4 < ratio < 2.5} == {}
    assert np.mean([abs(ratio - 1) < 0.15 for ratio in ratios.values()]) > 0.7


@needs_board
@pytest.mark.parametrize("kernels", KERNEL_SETS)
def test_a_network_that_was_not_measured_is_estimated_well(kernels):
    plan = plan_of(strained_network(1000), kernels=kernels)
    subject, found = Subject(plan, "model"), on_board(plan)
    assert sum(subject.instructions) == pytest.approx(found.instructions, rel=0.15)
    assert subject.flash.code == pytest.approx(found.flash - subject.flash.constants, rel=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_the_constants_are_those_of_the_source(seed):
    subject = Subject(random_plan(seed, kernels=list(KERNEL_SETS)[seed % 3]), "model")
    arrays = re.findall(r"^static const (\w+) (?:layer|region|state)_\w+\[(\d+)\]", source_of(subject), re.MULTILINE)
    sizes = (np.dtype(kind.removesuffix("_t").replace("float", "float32")).itemsize * int(n) for kind, n in arrays)
    assert subject.flash.constants == sum(sizes) > 0


def many_shapes(count):
    """Each layer needs routines of its own. The first has the most pixels."""
    d = RandomDraft()
    d.conv(d.new_input((1, 48, 48, 3), "int8"), 8, activation=RELU)
    for at in range(count):
        d.conv(d.new_input((1, 3, 5 + at % 7, 1 + at // 7), "int8"), 3, activation=RELU)
    return d.file()


def forms_of(subject):
    return [
        "fast" if calls is layer.fast.calls else "general" if calls is layer.calls else "short"
        for layer, calls in zip(subject.chain.layers, subject.calls, strict=True)
    ]


@needs_board
def test_the_fast_forms_that_gain_least_give_way_to_the_limit():
    plan = plan_of(many_shapes(90), kernels="dsp", ram=2**30)
    subject = Subject(plan, "model")
    forms = forms_of(subject)
    assert min(forms.count("short"), forms.count("general")) >= 5
    assert forms[0] != "general" and subject.chain.layers[0].output.count == 48 * 48 * 8
    runs, _, due = runs_and_results(plan)
    found = run_on_board(plan, runs[:1])[0]
    np.testing.assert_equal(found.trace.outputs, [due[0][each.name] for each in plan.runtime.networks[0].outputs])
    assert subject.flash.limit - 20_000 < found.flash < subject.flash.limit
    assert subject.flash.limit == len(plan.model.source.content) + 65536


def test_layers_are_shortened_before_any_is_given_up():
    assert set(forms_of(Subject(plan_of(many_shapes(50), kernels="dsp", ram=2**30), "model"))) == {"fast", "short"}


def test_widened_weights_are_reported_and_cost_no_speed():
    d = RandomDraft()
    d.dense(d.new_input((1, 1024), "int8"), 256, weight_type="int4")
    d.conv(d.new_input((1, 16, 16, 3), "int8"), 8)
    code = engine.compile(engine.load(write_file(d.file())), engine.Options(kernels="dsp"), verify=False)
    subject = Subject(code.plan, "model")
    assert code.flash.total > 1024 * 256 > code.flash.limit
    assert forms_of(subject) == ["fast", "fast"]
