"""A random network, compiled with random options and held against the interpreter under sanitizers."""

import random
from typing import NamedTuple

import numpy as np

from engine.base.processes import temporary_folder
from engine.deploy.compiled.agreement import Agreement, agreement
from engine.deploy.compiled.executable import Executable, traced_layers
from engine.deploy.compiled.inputs import seeded_runs
from engine.deploy.compiled.references import Reference
from tests.codegen.networks.generate import random_network
from tests.codegen.running import STRICT, code_of, plan_of

# Without guards, the arena is a malloc of exactly its size.
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-DMEMPLAN_GUARD=0"]
OPTIMISERS = [("gcc", "-O1"), ("gcc", "-O2"), ("gcc", "-O3"), ("gcc", "-Os"), ("clang", "-O2"), ("clang", "-Os")]


class Trial(NamedTuple):
    interpreter: str
    agreement: Agreement
    traits: set[str]
    lively: int  # the tensors that differ from run to run, and are not mostly one value


def random_plan(seed, content=None, **options):
    """For the least RAM, for a budget that any schedule meets, or for one between."""
    content, choices = content or random_network(seed), random.Random(seed)
    plan = plan_of(content, **options)
    assert not plan.ram.failure, plan.ram.failure
    shape = plan.runtime.networks[0].inputs[0].shape
    if len(shape) == 4 and shape[0] == 1 and choices.random() < 0.3:
        options["input_by_rows"] = True
        plan = plan_of(content, **options)
    kind = choices.choice(("least", "least", "least", "between", "ample"))
    if kind == "least":
        return plan
    ample = plan_of(content, ram=2**30, **options)
    if kind == "ample":
        return ample
    budget = choices.randint(*sorted((plan.ram.total, ample.ram.total)))
    plan = plan_of(content, ram=budget, **options)
    assert plan.ram.total <= budget
    return plan


def traits_of(plan):
    program, layers = plan.program, traced_layers(plan).values()
    traits = {
        "rings": any(program.values[each.output.name].size < each.output.size for each in layers),
        "overlaps": any(region.overlap for region in program.regions),
        "input by rows": plan.runtime.setup.input_by_rows,
        "state": plan.runtime.chain.variables,
        "dropped channels": plan.runtime.narrowing.kept,
    }
    traits["plain"] = not (traits["rings"] or traits["overlaps"])
    return {name for name, is_there in traits.items() if is_there}


def runs_and_results(plan, seed=0):
    """With the interpreter in this process, which is quicker."""
    reference = Reference(plan)
    runs = seeded_runs(plan.runtime.networks[0].inputs, [8, 2] if plan.runtime.chain.variables else [4], seed)
    interpreter = reference.interpreters[0]
    return runs, interpreter, reference.named(interpreter.execute(*reference.arguments(interpreter, runs)))


def run_trial(seed, optimised=()):
    """Any fault is an exception.

    Sanitizers and tracing both hold an optimiser back. So the code is also built as firmware builds it, by each
    compiler and level in `optimised`, and must then give the very same outputs.
    """
    plan = random_plan(seed)
    runs, interpreter, due = runs_and_results(plan, seed)
    code = code_of(plan)
    with temporary_folder() as folder:
        executable = Executable(plan, *code, folder)
        executable.build(["gcc", *STRICT, *SANITIZERS])
        found = agreement(plan, runs, executable.run(runs, due), due, interpreter)
        own = executable.run(runs) if optimised else []
    for compiler in optimised:
        with temporary_folder() as folder:
            executable = Executable(plan, *code, folder, is_traced=False)
            executable.build([*compiler, *STRICT])
            for trace, expected in zip(executable.run(runs), own, strict=True):
                np.testing.assert_equal(trace.outputs, expected.outputs, err_msg=" ".join(compiler))
    lively = sum(_is_lively(np.stack([run[name] for run in due])) for name in found.tensors)
    return Trial(interpreter.title, found, traits_of(plan), lively)


def _is_lively(runs):
    return bool((runs != runs[0]).any() and np.unique(runs, return_counts=True)[1].max() < 0.9 * runs.size)
