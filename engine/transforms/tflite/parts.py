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
from engine.transforms.tflite.copies import FILL, Copiers
from engine.transforms.tflite.costs import KernelCosts
from engine.transforms.tflite.windows import PAD_ALWAYS

_MOST_SHAPE_BYTES = 64  # the paddings of four axes, as int64
_WITH_BIAS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


class PartMaker:
    def __init__(
        self, tensors: Sequence[FileTensor], operators: Sequence[FileOperator], costs: KernelCosts, copiers: Copiers
    ) -> None:
        self.tensors, self.operators, self.costs, self.copiers = tensors, operators, costs, copiers
        self.described = cache(lambda operation: operator_among(operators[operation], tensors))
        self._route = cache(lambda operation, axis, style: route_of(self.described(operation), axis, style))
        self._costs_by_shape: dict[object, Cost] = {}
        self._firsts: dict[object, int] = {}
        self._copy_costs: dict[object, Cost] = {}

    def first_alike(self, operation: int) -> int:
        """Of the operations asked about, the first that differs only in its weights and scales."""
        operator = self.operators[operation]
        bias = operator.inputs[2:3] if operator.op in _WITH_BIAS else ()
        ends = operator.inputs + operator.outputs
        tensors = (each == ABSENT or _outline(self.tensors[each], is_bias=each in bias) for each in ends)
        key = operator.op, operator.is_custom, repr(operator.options), bool(operator.intermediates), *tensors
        return self._firsts.setdefault(key, operation)

    def passage(self, operation: int, axis: int) -> Passage | None:
        operator = self.operators[operation]
        route = None if ABSENT in operator.outputs else self._route(operation, axis, PAD_ALWAYS)
        return route and Passage(axis, tuple(map(route.reaches.get, range(len(operator.inputs)))))

    def part(self, operation: int, axis: int, extent: Extent, style: int) -> Part:
        route, inputs = self._route(operation, axis, style), self.operators[operation].inputs
        assert route is not None
        edit, makes, by_position = route.piece(extent, self.described(operation).shapes)
        needs, padded = tuple(map(by_position.get, range(len(inputs)))), 0
        if edit.paddings and (need := needs[0]):
            source = self.tensors[inputs[0]]
            shape = padded_shape(with_length(source.shape, axis, need.length), edit.paddings)
            padded = align_up(byte_count(source._replace(shape=shape)), ALIGNMENT)
        lengths = tuple(need and need.length for need in needs[bool(padded) :])
        key = operation, axis, makes.length, lengths, padded, edit.options.get("padding")
        if key not in self._costs_by_shape:
            self._costs_by_shape[key] = self._cost(operation, axis, route, Part(makes, needs, Cost(), padded, edit))
        return Part(makes, needs, self._costs_by_shape[key], padded, edit)

    def _cost(self, operation: int, axis: int, route: Route, part: Part) -> Cost:
        """Build the operator on its own, and ask its kernel."""
        whole = self.operators[operation]
        used = [each for each in dict.fromkeys(whole.inputs + whole.outputs) if each != ABSENT]
        numbers = {ABSENT: ABSENT} | {old: new for new, old in enumerate(used)}
        own_inputs, own_outputs = (tuple(map(numbers.__getitem__, ends)) for ends in (whole.inputs, whole.outputs))
        original = whole._replace(inputs=own_inputs, outputs=own_outputs)
        assembly = Assembly([self.tensors[each] for each in used], [original], self.copiers)
        inputs = [None if tensor == ABSENT else Piece(tensor, 0) for tensor in original.inputs]
        for at, reach in route.reaches.items():
            need = part.needs[at]
            inputs[at] = need and Piece(original.inputs[at], 0, reach.axis, *need)
        if part.padded and (source := inputs[0]):
            inputs[0] = source._replace(serial=1)
            assembly.operator(Action("pad", (source,), (inputs[0],), Cost(), 0, part))
        outputs = tuple(Piece(tensor, 0, axis, *part.makes) for tensor in original.outputs)
        operator = assembly.operator(Action("part", tuple(inputs), outputs, Cost(), 0, part))
        cost = self.costs.alone(operator, assembly.tensors, original)
        weights = sum(is_constant(self.tensors[whole.inputs[at]]) for at in route.reaches)
        return cost._replace(persistent=cost.persistent + EVAL_TENSOR * weights)

    def copy_cost(self, kind: ActionKind, tensor: int) -> Cost:
        """It does not depend on the piece, so a copy of the whole tensor stands for all."""
        key = kind, _outline(self.tensors[tensor])
        if key not in self._copy_costs:
            self._copy_costs[key] = _copy_cost(kind, self.tensors[tensor], self.costs, self.copiers)
        return self._copy_costs[key]


def has_filling(costs: KernelCosts) -> bool:
    """Older releases lack the operator that fills."""
    cost = _copy_cost("fill", FileTensor("", (1,), "float32"), costs, Copiers())
    return FILL in costs.in_place and cost.scratch < MAX_BYTES


def _copy_cost(kind: ActionKind, tensor: FileTensor, costs: KernelCosts, copiers: Copiers) -> Cost:
    """One that cannot be made needs more scratch than any budget has. Adding a zero would change a float's -0."""
    is_quantized = tensor.dtype in ("int8", "int16") and tensor.quantization
    if not copiers.of(kind) or (copiers.of(kind) == "ADD" and not is_quantized):
        return Cost(scratch=MAX_BYTES)
    assembly, shape = Assembly([tensor], (), copiers), tensor.shape
    extent = Extent(0, shape[0])
    source, copy = (Piece(0, 0, 0, *extent, serial) for serial in range(2))
    padding = Part(extent, (), Cost(), edit=Edit(paddings=((0, 0),) * len(shape)))
    inputs = (source, source) if kind == "fill" else (source,)
    operator = assembly.operator(Action(kind, inputs, (copy,), Cost(), part=padding if kind == "pad" else None))
    cost = costs.alone(operator, assembly.tensors)
    constants = 0 if kind == "join" else EVAL_TENSOR // 2  # most are shared with other copies
    return cost._replace(persistent=cost.persistent + constants)


def _outline(tensor: FileTensor, *, is_bias: bool = False) -> object:
    """All that decides how it is cut, and what kernels make of its pieces. Small integers are shapes or axes."""
    scales = tensor.quantization
    is_shape = tensor.dtype in ("int32", "int64") and len(tensor.data or b"") <= _MOST_SHAPE_BYTES and not is_bias
    content = bytes(tensor.data or b"") if is_shape else tensor.data_size
    quantization = scales and (len(scales.scale), scales.axis, any(scales.zero_point))
    return tensor.shape, tensor.dtype, tensor.is_variable, content, quantization, bool(tensor.rest.get("sparsity"))
