"""A filter's weights and factors, in the order in which its loops use them."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.tiles.filters import Weights
from engine.runtimes.compiled.fast.tiles.loops import Loops
from engine.runtimes.compiled.fast.tiles.scaling import Scaling
from engine.runtimes.compiled.fast.tiles.sizes import block_count, slice_count


class Constants(NamedTuple):
    weights: Weights
    factors: NDArray[np.int32]
    slice_bytes: int
    bias_bytes: int  # that the first slice of a sum has more
    factor_words: int  # of a block


def constants_of(loops: Loops, weights: Weights, scaling: Scaling) -> Constants:
    geometry = loops.geometry
    slices: list[NDArray[Any]] = []
    factors: list[Ints] = []
    depth, all_depth = (1, 1) if geometry.is_depthwise else (loops.depth, geometry.in_group)
    for phase, group, block in product(range(len(weights)), range(geometry.groups), range(block_count(loops))):
        first = group * geometry.out_group + min(block * loops.channels, geometry.out_group - loops.channels)
        begins_sums = geometry.parts == 1 or not phase
        own = scaling.for_channels(phase * weights.shape[1] + first, loops.channels) if begins_sums else None
        factors += [loops.factors(own).ravel()] if own else []
        for due in range(0, all_depth, depth):
            start = min(due, all_depth - depth)
            part = weights[phase, first : first + loops.channels, ..., start : start + depth].copy()
            part[..., : due - start] = 0  # the slice before has had these
            slices.append(loops.laid_out(part, None if due else own).ravel().view(np.int8))
    slice_bytes = len(slices[-1 if slice_count(loops) * geometry.parts > 1 else 0])
    words = np.concatenate(factors).astype(np.int32)
    return Constants(np.concatenate(slices), words, slice_bytes, len(slices[0]) - slice_bytes, len(factors[0]))
