"""The operators whose layers may have a faster form, with the function that finds it."""

from collections.abc import Callable
from dataclasses import replace

from engine.runtimes.compiled.chain import Chain
from engine.runtimes.compiled.kernel_sets import KernelSet
from engine.runtimes.compiled.layer import FastForm, Layer

# It gets a layer that its builder has checked, and gives None where it knows nothing faster.
Tuner = Callable[[Layer, KernelSet], FastForm | None]

TUNERS: dict[str, Tuner] = {}


def tuned(chain: Chain, kernels: KernelSet) -> Chain:
    def with_fast_form(layer: Layer) -> Layer:
        tuner = TUNERS.get(layer.operator.kind)
        return replace(layer, fast=tuner(layer, kernels)) if tuner else layer

    return replace(chain, layers=tuple(map(with_fast_form, chain.layers)))
