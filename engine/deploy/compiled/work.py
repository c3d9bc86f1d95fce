"""How much arithmetic a model takes, and so how it is best built and how often it is run."""

from math import prod

from engine.ops.operator import Operator
from engine.runtimes.compiled.chain import Chain

PRODUCTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL")
_ELEMENT = 20  # storing, tracing and comparing one costs about as much as this many multiplications
_ALL_RUNS = 200_000_000  # about a second of an interpreter's plain kernels
_WORTH_OPTIMISING = 50_000_000  # below this, the optimiser takes longer than it saves
_MOST_RUNS, _MOST_RUNS_WITH_STATE = 4, 100  # a wake word's oldest state is read after some dozens of runs


def terms(operator: Operator) -> int:
    """About how many values go into each element of its output."""
    first, second = operator.input(0), operator.input(1)
    if operator.kind == "BATCH_MATMUL" and first and len(first.shape) > 1:
        return first.shape[-2 if operator.options.get("adj_x") else -1]
    if operator.kind in PRODUCTS and second:
        return max(1, second.count // max((1, *operator.output.shape[-1:])))
    if operator.windows:
        return prod(window.taps for window in operator.windows)
    return max(1, first.count // max(1, operator.output.count)) if first else 1


def _work(chain: Chain) -> int:
    work = 1
    for layer in chain.layers:
        work += layer.output.count * (terms(layer.operator) + _ELEMENT)
        if layer.states:  # a recurrent layer goes through all its weights for each step in time
            weights = sum(each.count for each in layer.operator.inputs if each and each.is_constant)
            work += weights * prod(layer.output.shape[:-1])
    return work


def streams(chain: Chain) -> list[int]:
    """The runs in each stream. The second shows that a reset forgets the first."""
    affordable = _ALL_RUNS // _work(chain)
    if not chain.variables:
        return [min(max(affordable, 2), _MOST_RUNS)]
    runs = min(max(affordable, 4), _MOST_RUNS_WITH_STATE)
    return [runs - runs // 4, runs // 4]


def optimisation(chain: Chain) -> str:
    return "-O2" if _work(chain) * sum(streams(chain)) > _WORTH_OPTIMISING else "-O0"
