"""A quick share of the benchmark `compiled-random`."""

from collections import Counter

import pytest

from engine.base.processes import CrashedError, temporary_folder
from engine.deploy.compiled.executable import Executable
from engine.formats.tflite.file import read_file
from engine.runtimes.compiled.layers.movement import UNTOLD
from engine.runtimes.compiled.layers.table import BUILDERS
from tests.codegen.networks.generate import random_network
from tests.codegen.networks.trial import OPTIMISERS, SANITIZERS, random_plan, run_trial, runs_and_results, traits_of
from tests.codegen.running import code_of

SEEDS = range(24)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_is_exact_in_every_tensor(seed):
    trial = run_trial(seed, [OPTIMISERS[seed // 4]] if seed % 4 == 0 else [])
    assert trial.lively
    assert not trial.agreement.excused


def test_the_networks_have_every_operator_that_compiles():
    kinds = {each.op for seed in SEEDS for each in read_file(random_network(seed)).subgraphs[0].operators}
    assert BUILDERS.keys() - kinds == {UNTOLD}


def test_the_networks_have_every_kind_of_schedule():
    counts = Counter(trait for seed in SEEDS for trait in traits_of(random_plan(seed)))
    traits = "rings", "overlaps", "plain", "input by rows", "state", "dropped channels"
    assert min(counts[each] for each in traits) >= 2, counts


def test_the_sanitizer_sees_the_end_of_the_arena():
    plan = random_plan(0)
    name, source, header = code_of(plan)
    size = plan.peak
    with temporary_folder() as folder:
        executable = Executable(plan, name, source, header.replace(f"BYTES {size} ", f"BYTES {size - 16} ", 1), folder)
        executable.build(["gcc", *SANITIZERS])
        with pytest.raises(CrashedError, match="heap-buffer-overflow"):
            executable.run(runs_and_results(plan)[0])
