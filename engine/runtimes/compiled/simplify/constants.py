"""Whatever depends on constants and shapes alone is worked out, and so are the shapes that depend on that.

A converter that leaves a shape to be computed stores a placeholder for it, and for all shapes that follow from it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.base.names import Names
from engine.ops.operator import Network, Operand, Operator
from engine.runtimes.compiled.layer import UnsupportedError
from engine.runtimes.compiled.layers.movement import UNTOLD
from engine.runtimes.compiled.layers.table import BUILDERS
from engine.runtimes.compiled.moves.lookups import LOOKUPS
from engine.runtimes.compiled.moves.reshapes import COPIES
from engine.runtimes.compiled.moves.table import MOVES
from engine.runtimes.compiled.simplify.shapes import due_shapes, with_due_windows
from engine.runtimes.compiled.simplify.uses import (
    copying,
    holding,
    is_one_of,
    mapped,
    operands,
    parameter,
)
from engine.runtimes.compiled.simplify.values import TYPES, values_of
from engine.runtimes.compiled.simplify.views import unchanged_source

# What folding may make. A larger result is left to a layer, which needs no flash for it.
_ALWAYS_SMALL = 2**20  # bytes of one result
_MOST_GROWTH = 8  # of a larger one, against its inputs
_ALL_SMALL = 2**26  # bytes of all results, beyond `_MOST_GROWTH` times the model's own constants


def with_constants_folded(network: Network, names: Names) -> Network:
    folding = _Folding(network, names)
    for operator in network.operators:
        folding.add(operator)
    outputs = {each: folding.output(each) for each in dict.fromkeys(network.outputs)}
    return Network(tuple(folding.kept), network.inputs, tuple(outputs[each] for each in network.outputs))


class _Folding:
    def __init__(self, network: Network, names: Names) -> None:
        self.names = names
        self.kept: list[Operator] = []
        self._known: dict[str, Operand] = {}  # the tensors that have turned out constant, or of another shape
        self._revising: set[str] = set()  # those of them that the stored shapes may not have reckoned with
        self._doubtful: set[str] = set()  # those whose shape may be a placeholder
        self._behind_refusal: set[str] = set()
        own = {each.name: len(each.data or b"") for each in operands(network) if each.is_constant}
        self._room = _ALL_SMALL + _MOST_GROWTH * sum(own.values())

    def add(self, stored: Operator) -> None:
        operator = self._shaped(mapped(stored, self._current))
        is_sure = self._doubtful.isdisjoint(each.name for each in operator.outputs)
        if is_sure and is_one_of(operator, "ZEROS_LIKE") and operator.output.dtype in TYPES:
            zero = holding(replace(operator.output, name=self.names.claim("(zero)")), np.zeros(()))
            shape = parameter(self.names, operator.output.shape)
            operator = replace(operator, kind="FILL", inputs=(shape, zero))
        is_foldable = is_sure and not any(each.is_variable for each in operator.outputs)
        if is_foldable and (results := self._results(operator)):
            self._known |= {each.name: each for each in results}
            self._revising.update(each.name for each in results if each.dtype in ("int32", "int64"))
        else:
            self.kept.append(self._judged(operator))

    def output(self, stored: Operand) -> Operand:
        """One that is a constant is copied into the arena, where the firmware looks for it."""
        tensor = self._current(stored)
        if not tensor.is_constant:
            return tensor
        value = replace(tensor, name=self.names.claim(f"(value) {tensor.name}"))
        self.kept.append(copying("(output)", value, replace(tensor, data=None, is_packed=False)))
        return self.kept[-1].output

    def _judged(self, operator: Operator) -> Operator:
        """Behind an operator that has no kernel, a shape that seems wrong is no fault of its own."""
        inputs = [each.name for each in operator.inputs if each]
        has_kernel = operator.kind in BUILDERS and not operator.is_custom
        if has_kernel and self._behind_refusal.isdisjoint(inputs):
            return operator
        self._behind_refusal.update(each.name for each in operator.outputs)
        seems_right = operator.kind != "SHAPE" and due_shapes(operator) == [each.shape for each in operator.outputs]
        return replace(operator, kind=UNTOLD) if has_kernel and not seems_right else operator

    def _current(self, tensor: Operand) -> Operand:
        return self._known.get(tensor.name, tensor)

    def _shaped(self, operator: Operator) -> Operator:
        """With its true shapes where the stored ones are placeholders. Others that are wrong get it refused later."""
        inputs = [each.name for each in operator.inputs if each]
        is_revised, due = not self._revising.isdisjoint(inputs), due_shapes(operator)
        is_sure = due is not None and self._doubtful.isdisjoint(inputs)
        if due is not None and due != [each.shape for each in operator.outputs]:
            if operator.kind in COPIES and not is_revised and unchanged_source(operator):
                due = [operator.output.shape]  # TFLite Micro takes the stored one, and the bytes are the same
            if is_sure and (is_revised or operator.kind in (*MOVES, *COPIES, *LOOKUPS, "GATHER_ND", "RANGE")):
                pairs = zip(operator.outputs, due, strict=True)
                operator = replace(operator, outputs=tuple(self._reshaped(*pair) for pair in pairs))
            else:
                is_sure = False
        if not is_sure:
            self._doubtful.update(each.name for each in operator.outputs if not each.is_variable)
        return with_due_windows(operator) if is_revised else operator

    def _reshaped(self, tensor: Operand, shape: tuple[int, ...]) -> Operand:
        """A variable keeps its size."""
        if tensor.shape == shape or tensor.is_variable:
            return tensor
        self._known[tensor.name] = replace(tensor, shape=shape)
        self._revising.add(tensor.name)
        return self._known[tensor.name]

    def _results(self, operator: Operator) -> list[Operand]:
        """Its outputs as constants; none if they are not."""
        inputs, outputs = [each for each in operator.inputs if each], operator.outputs
        if operator.is_custom or not outputs or any(each.dtype not in TYPES for each in outputs):
            return []
        if inputs and is_one_of(operator, "SHAPE", "RANK"):
            shape = inputs[0].shape
            return [holding(operator.output, np.array(shape if operator.kind == "SHAPE" else len(shape)))]
        if operator.kind in MOVES and not any(each.count for each in outputs):
            return [replace(each, data=b"") for each in outputs]
        if not all(each.is_constant and not each.is_packed and each.dtype in TYPES for each in inputs):
            return []
        if source := unchanged_source(operator):
            return [replace(operator.output, data=source.data)]
        size = sum(each.size for each in outputs)
        if size <= min(self._room, max(_ALWAYS_SMALL, _MOST_GROWTH * sum(each.size for each in inputs))):
            with suppress(UnsupportedError):
                results = list(map(holding, outputs, values_of(operator)))
                self._room -= size
                return results
        return []
