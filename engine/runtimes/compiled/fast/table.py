"""The operators whose layers may have a faster form, with the function that finds it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.runtimes.compiled.chain import Chain
from engine.runtimes.compiled.fast.copies import tune_copy
from engine.runtimes.compiled.fast.elements import tune_bilinear, tune_elements
from engine.runtimes.compiled.fast.folds import tune_pool, tune_reduction
from engine.runtimes.compiled.fast.matrices import tune_matmul
from engine.runtimes.compiled.fast.pairs import tune_pair
from engine.runtimes.compiled.fast.recurrent import tune_lstm, tune_svdf
from engine.runtimes.compiled.fast.softmax import tune_softmax
from engine.runtimes.compiled.fast.tiles.calls import in_tiles
from engine.runtimes.compiled.fast.wide_sums import with_wide_sums
from engine.runtimes.compiled.kernel_sets import KernelSet
from engine.runtimes.compiled.layer import FastForm, Layer
from engine.runtimes.compiled.layers import activations
from engine.runtimes.compiled.moves.reshapes import COPIES
from engine.runtimes.compiled.moves.table import MOVES

MOST_SCRATCH = 1792  # bytes, so that speed never costs 2 KiB of RAM
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")

# It gets a layer that its builder has checked, and gives None where it knows nothing faster.
Tuner = Callable[[Layer, KernelSet], FastForm | None]


def _weighted(layer: Layer, kernels: KernelSet, most_scratch: int) -> FastForm | None:
    """Whether tiles can hold the sums turns out only when code is written."""
    tiled, wide = in_tiles(layer, kernels, most_scratch), with_wide_sums(layer, kernels)
    if not (tiled and wide):
        return tiled or wide
    return replace(
        tiled, make_calls=lambda: wide.calls if tiled.calls is layer.calls else tiled.calls, make_short_calls=None
    )


TUNERS: dict[str, Tuner] = {
    **dict.fromkeys(("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU"), tune_pair),
    **dict.fromkeys((*activations.BUILDERS, "QUANTIZE"), tune_elements),
    **dict.fromkeys((*MOVES, *COPIES, "RESIZE_NEAREST_NEIGHBOR"), tune_copy),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), tune_pool),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX"), tune_reduction),
    "BATCH_MATMUL": tune_matmul,
    "RESIZE_BILINEAR": tune_bilinear,
    "SOFTMAX": tune_softmax,
    "SVDF": tune_svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": tune_lstm,
}


def tuned(chain: Chain, kernels: KernelSet, most_scratch: int | None = None) -> Chain:
    most = MOST_SCRATCH if most_scratch is None else min(most_scratch, MOST_SCRATCH)
    tuners = TUNERS | dict.fromkeys(_WEIGHTED, partial(_weighted, most_scratch=most))

    def with_fast_form(layer: Layer) -> Layer:
        tuner = tuners.get(layer.operator.kind)
        form = tuner(layer, kernels) if tuner else None
        if not form or form.turn_scratch > most:
            return layer
        return replace(layer, fast=form, scratch=max(layer.scratch, form.scratch))

    return replace(chain, layers=tuple(map(with_fast_form, chain.layers)))
