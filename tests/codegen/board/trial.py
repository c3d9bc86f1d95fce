"""A random network with fast kernels, held against the interpreter on the emulated board."""

from typing import NamedTuple

import numpy as np

from engine.deploy.compiled.agreement import Agreement, agreement
from tests.codegen.board.emulator import built_for_board
from tests.codegen.networks.generate import random_network
from tests.codegen.networks.strained import strained_network
from tests.codegen.networks.trial import random_plan, runs_and_results
from tests.codegen.running import code_of, plan_of

_LEVELS = ("-O2", "-O2", "-Os", "-O2", "-O0")


class BoardTrial(NamedTuple):
    interpreter: str
    agreement: Agreement
    fast_layers: int
    stack: int


def board_plan(seed, kernels):
    """One network in three has operators of any kind. Some have little scratch, or a budget that takes it away."""
    content = strained_network(seed) if seed % 3 else random_network(seed // 3)
    if seed % 8 == 5:
        return plan_of(content, kernels=kernels, ram=plan_of(content, kernels=kernels, kernel_scratch=0).ram.total)
    options = {"kernel_scratch": (64, 200, 600)[seed // 4 % 3]} if seed % 4 == 2 else {}
    return random_plan(seed, content, kernels=kernels, **options)


def run_board_trial(seed, kernels):
    """Any fault is an exception.

    One compiler builds the code so that every tensor is seen. The other builds it as firmware does, and must give the
    very same outputs. They change places from seed to seed.
    """
    plan = board_plan(seed, kernels)
    runs, interpreter, due = runs_and_results(plan, seed)
    code, level = code_of(plan), _LEVELS[seed % len(_LEVELS)]
    first, second = ("GCC", "Clang") if seed % 2 else ("Clang", "GCC")
    with built_for_board(plan, code=code, compiler=first, is_traced=True) as run:
        found = agreement(plan, runs, [each.trace for each in run(runs, due)], due, interpreter)
        own = run(runs)
    with built_for_board(plan, flags=[level], code=code, compiler=second) as run:
        results = run(runs)
    for result, expected in zip(results, own, strict=True):
        np.testing.assert_equal(result.trace.outputs, expected.trace.outputs, err_msg=f"{second} {level}")
    fast_layers = sum(bool(layer.fast and layer.fast.calls is not layer.calls) for layer in plan.runtime.chain.layers)
    return BoardTrial(interpreter.title, found, fast_layers, max(each.stack for each in results))
