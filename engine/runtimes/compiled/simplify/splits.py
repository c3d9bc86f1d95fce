"""A split becomes one slice for each of its outputs, so that each can vanish on its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.base.limits import MAX_COMPILED_BYTES
from engine.base.names import Names
from engine.ops.operator import Network, Operator
from engine.runtimes.compiled.moves.slices import part_shape
from engine.runtimes.compiled.simplify.uses import parameter, sound_moves


def with_slices_for_splits(network: Network, names: Names) -> Network:
    return network._replace(operators=tuple(each for whole in network.operators for each in _slices(whole, names)))


def _slices(operator: Operator, names: Names) -> Iterator[Operator]:
    moves = sound_moves(operator) if operator.kind in ("SPLIT", "SPLIT_V", "UNPACK") else []
    if not moves or any(block.source.size > MAX_COMPILED_BYTES for move in moves for block in move.blocks):
        yield operator
        return
    for output, move in zip(operator.outputs, moves, strict=True):
        for source, origin, _, _ in move.blocks:  # an empty part has none
            start, shape = np.unravel_index(origin.first, source.shape), part_shape(operator, move)
            inputs = source, parameter(names, start), parameter(names, shape)
            yield Operator(operator.name, "SLICE", inputs, (replace(output, shape=shape),))
