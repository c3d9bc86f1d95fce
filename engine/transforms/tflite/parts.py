"""How an operator is applied to a piece, and what that costs."""

from collections.abc import Sequence
from functools import cache

from engine.base.limits import MAX_BYTES
from engine.base.units import align_up
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.formats.tflite.operators import operator_among
from engine.ops.padding import padded_shape
from engine.ops.reach import Extent
from engine.ops.shapes import with_length
from engine.runtimes.tflm.records import ALIGNMENT, EVAL_TENSOR, byte_count, is_constant
from engine.transforms.actions import Action, ActionKind, Piece
from engine.transforms.dataflow import Cost, Part, Passage
from engine.transforms.routes import Edit, Route
from engine.transforms.tflite.assembly import Assembly
from engine.transforms.tflite.axes import route_of
from engine.transforms.tflite.costs import KernelCosts
from engine.transforms.tflite.windows import PAD_ALWAYS


class PartMaker:
    def __init__(self, tensors: Sequence[FileTensor], operators: Sequence[FileOperator], costs: KernelCosts) -> None:
        self.tensors, self.operators, self.costs = tensors, operators, costs
        self._described = cache(lambda operation: operator_among(operators[operation], tensors))
        self._route = cache(lambda operation, axis, style: route_of(self._described(operation), axis, style))
        self._costs_by_shape: dict[object, Cost] = {}

    def passage(self, operation: int, axis: int) -> Passage | None:
        operator = self.operators[operation]
        route = None if ABSENT in operator.outputs else self._route(operation, axis, PAD_ALWAYS)
        return route and Passage(axis, tuple(map(route.reaches.get, range(len(operator.inputs)))))

    def part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        route, inputs = self._route(operation, axis, style), self.operators[operation].inputs
        assert route is not None
        edit, makes, by_position = route.piece(extent, self._described(operation).shapes)
        needs, padded = tuple(map(by_position.get, range(len(inputs)))), 0
        if edit.paddings and (need := needs[0]):
            source = self.tensors[inputs[0]]
            shape = padded_shape(with_length(source.shape, axis, need.length), edit.paddings)
            padded = align_up(byte_count(source._replace(shape=shape)), ALIGNMENT)
        lengths = tuple(need and need.length for need in needs)
        key = operation, axis, makes.length, lengths, padded, edit.options.get("padding")
        if key not in self._costs_by_shape:
            self._costs_by_shape[key] = self._cost(operation, axis, route, Part(makes, needs, Cost(), padded, edit))
        return Part(makes, needs, self._costs_by_shape[key], padded, edit)

    def _cost(self, operation: int, axis: int, route: Route, part: Part) -> Cost:
        """Build the operator on its own, and ask its kernel."""
        original, assembly = self.operators[operation], Assembly(self.tensors, self.operators)
        inputs = [None if tensor == ABSENT else Piece(tensor, 0) for tensor in original.inputs]
        for at, reach in route.reaches.items():
            need = part.needs[at]
            inputs[at] = need and Piece(original.inputs[at], 0, reach.axis, *need)
        if part.padded and (source := inputs[0]):
            inputs[0] = source._replace(serial=1)
            assembly.operator(Action("pad", (source,), (inputs[0],), Cost(), operation, part))
        outputs = tuple(Piece(tensor, 0, axis, *part.makes) for tensor in original.outputs)
        operator = assembly.operator(Action("part", tuple(inputs), outputs, Cost(), operation, part))
        cost = self.costs.alone(operator, assembly.tensors, original)
        weights = sum(is_constant(self.tensors[original.inputs[at]]) for at in route.reaches)
        return cost._replace(persistent=cost.persistent + EVAL_TENSOR * weights)

    def has_filling(self) -> bool:
        """Older releases lack the operator that fills."""
        return self._copy_cost("fill", FileTensor("", (1,), "float32")).scratch < MAX_BYTES

    def copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        """It does not depend on the piece, so a copy of the whole tensor stands for all."""
        return self._copy_cost(kind, self.tensors[tensor])

    def _copy_cost(self, kind: ActionKind, tensor: FileTensor) -> Cost:
        assembly, shape = Assembly([tensor], ()), tensor.shape
        extent = Extent(0, shape[0])
        source, copy = (Piece(0, 0, 0, *extent, serial) for serial in range(2))
        padding = Part(extent, (), Cost(), edit=Edit(paddings=((0, 0),) * len(shape)))
        inputs = (source, source) if kind == "fill" else (source,)
        operator = assembly.operator(Action(kind, inputs, (copy,), Cost(), part=padding if kind == "pad" else None))
        cost = self.costs.alone(operator, assembly.tensors)
        constants = 0 if kind == "join" else EVAL_TENSOR // 2  # most are shared with other copies
        return cost._replace(persistent=cost.persistent + constants)
