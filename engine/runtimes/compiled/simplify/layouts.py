"""Operators that do the same work whatever the order of their tensors' axes, and how to tell them another order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.base.names import Names
from engine.ops.kinds import TFLITE_ELEMENT_WISE
from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.layer import connected, constant
from engine.runtimes.compiled.simplify.shapes import due_shapes
from engine.runtimes.compiled.simplify.uses import holding, is_one_of, parameter
from engine.runtimes.compiled.simplify.values import TYPES

Order = tuple[int, ...]  # for each axis, the one that it was before

_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")  # in integers, exact in any order
# The inputs that have an entry for each axis.
_LISTS = {"PAD": (1,), "PADV2": (1,), "MIRROR_PAD": (1,), "TILE": (1,), "SLICE": (1, 2), "STRIDED_SLICE": (1, 2, 3)}
_KINDS = (*TFLITE_ELEMENT_WISE, "CONCATENATION", *_REDUCTIONS, *_LISTS)


class Turnable(NamedTuple):
    """An operator whose first `images` inputs and whose output have the same number of axes."""

    operator: Operator
    images: int

    @property
    def sources(self) -> list[Operand]:
        return [connected(self.operator, position) for position in range(self.images)]

    def turned(self, order: Order, sources: list[Operand], output: Operand, names: Names) -> Operator:
        """For sources and an output whose axes have this order."""
        operator, options = self.operator, dict(self.operator.options)
        inputs = [*sources, *operator.inputs[self.images :]]
        for position in _LISTS.get(operator.kind, ()):
            listed = replace(connected(operator, position), name=names.claim("(parameter)"))
            values = constant(operator, position, "list")
            inputs[position] = holding(listed, values.reshape(len(order), -1)[list(order)].reshape(values.shape))
        if operator.kind == "STRIDED_SLICE":
            for mask in ("begin_mask", "end_mask"):
                options[mask] = sum((options[mask] >> old & 1) << new for new, old in enumerate(order))
        if operator.kind == "CONCATENATION":
            options["axis"] = order.index(options["axis"] % len(order))
        if operator.kind in _REDUCTIONS:
            inputs[1] = parameter(names, np.argsort(order)[constant(operator, 1, "list of axes").ravel()])
        return replace(operator, inputs=tuple(inputs), outputs=(output,), options=options)


def turnable(operator: Operator) -> Turnable | None:
    """Inputs that are broadcast get the axes that they lack, and a reduction keeps those that it drops."""
    if not is_one_of(operator, *_KINDS) or not operator.inputs or due_shapes(operator) != [operator.output.shape]:
        return None
    if operator.kind in _REDUCTIONS:
        operator = replace(operator, options={**operator.options, "keep_dims": True})
        operator = replace(operator, outputs=(replace(operator.output, shape=(due_shapes(operator) or [()])[0]),))
    if operator.kind == "STRIDED_SLICE" and not _names_each_axis_once(operator):
        return None
    images = 1 if operator.kind in (*_REDUCTIONS, *_LISTS) else len(operator.inputs)
    sources, rank = [each for each in operator.inputs[:images] if each], len(operator.output.shape)
    if len(sources) < images or rank < 2 or not all(map(is_plain, (*sources, operator.output))):
        return None
    widened = (replace(each, shape=(1,) * (rank - len(each.shape)) + each.shape) for each in sources)
    return Turnable(replace(operator, inputs=(*widened, *operator.inputs[images:])), images)


def is_plain(tensor: Operand) -> bool:
    """Whether it can be read later, or with its axes in another order, and mean the same."""
    has_one_scale = not tensor.quantization or len(tensor.quantization.scale) == 1
    return has_one_scale and tensor.dtype in TYPES and tensor.count > 0 and not (tensor.is_variable or tensor.is_packed)


def _names_each_axis_once(operator: Operator) -> bool:
    masks = (operator.options[name] for name in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask"))
    return not any(masks) and connected(operator, 1).count == len(operator.output.shape)
