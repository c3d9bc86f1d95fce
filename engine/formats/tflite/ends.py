"""Dropping the QUANTIZE at each input of a model, and the DEQUANTIZE at each output."""

from collections import defaultdict
from math import isfinite

import numpy as np

from engine.formats.tflite.editor import renumbered
from engine.formats.tflite.file import FileOperator, FileTensor, ModelFile
from engine.formats.tflite.tables import Fields
from engine.ir.ends import End, Ends

_QUANTIZED = ("int8", "uint8", "int16")
_UNSIGNED_OFFSET = 128  # a converter's uint8 input is its int8 tensor plus this


class EndsEditor:
    """For the first subgraph, which is the one that runs. Tensors go by their numbers in the file as given."""

    def __init__(self, file: ModelFile) -> None:
        self._file, self._main = file, file.subgraphs[0]
        self._readers: defaultdict[int, list[FileOperator]] = defaultdict(list)
        self._writers: defaultdict[int, list[FileOperator]] = defaultdict(list)
        for operator in self._main.operators:
            for tensor in operator.inputs:
                self._readers[tensor].append(operator)
            for tensor in operator.outputs:
                self._writers[tensor].append(operator)
        # By end, the tensor that takes its place, or a clause on why none can.
        self._inputs = {tensor: self._after_input(tensor) for tensor in self._main.inputs}
        self._outputs = {tensor: self._before_output(tensor) for tensor in self._main.outputs}

    @property
    def ends(self) -> Ends:
        return Ends(
            tuple(self._end(each, self._inputs[each]) for each in self._main.inputs),
            tuple(self._end(each, self._outputs[each]) for each in self._main.outputs),
        )

    def edited(self) -> ModelFile:
        """Without a stored plan. A tensor that takes the place of an end takes its name too."""
        file, main = self._file, self._main
        inputs = {old: new for old, new in self._inputs.items() if isinstance(new, int)}
        outputs = {old: new for old, new in self._outputs.items() if isinstance(new, int)}
        merged = {reader.outputs[0]: new for old, new in inputs.items() for reader in self._readers[old]}
        outputs = {old: merged.get(new, new) for old, new in outputs.items()}
        gone = {*inputs, *(each for each in outputs if not self._readers[each])}
        operators = tuple(
            each._replace(inputs=tuple(merged.get(tensor, tensor) for tensor in each.inputs))
            for each in main.operators
            if gone.isdisjoint(each.inputs + each.outputs)
        )
        outputs = merged | outputs
        tensors = list(file.tensors)
        for old, new in reversed([*inputs.items(), *outputs.items()]):
            if old in gone and new not in main.inputs + main.outputs:
                tensors[new] = tensors[new]._replace(name=file.tensors[old].name)
        main = main._replace(
            inputs=tuple(inputs.get(each, each) for each in main.inputs),
            outputs=tuple(outputs.get(each, each) for each in main.outputs),
            operators=operators,
        )
        signatures = [
            each if each["subgraph_index"] else _signature(each, {"inputs": inputs, "outputs": outputs})
            for each in file.rest.get("signature_defs") or ()
        ]
        rest = {**file.rest, "signature_defs": signatures}
        return renumbered(file._replace(tensors=tuple(tensors), subgraphs=(main, *file.subgraphs[1:]), rest=rest))

    def _end(self, given: int, found: int | str) -> End:
        old = self._file.tensors[given]
        new = old if isinstance(found, str) else self._file.tensors[found]
        reason = found if isinstance(found, str) and "float" in old.dtype else ""
        return _end_of(new)._replace(name=old.name, was=old.dtype, reason=reason)

    def _after_input(self, tensor: int) -> int | str:
        tensors, readers = self._file.tensors, self._readers[tensor]
        if other := next((each for each in readers if not _converts(each, "QUANTIZE")), None):
            return f"{other.op} reads it"
        if not readers:
            return "nothing reads it"
        if tensor in self._main.outputs or self._writers[tensor] or tensors[tensor].is_variable:
            return "it is more than an input"
        made = [each.outputs[0] for each in readers]
        if len({(tensors[each].dtype, _scaling_of(tensors[each])) for each in made}) > 1:
            return "it is quantised in several ways"
        is_plain = all(self._can_stand_for(each, tensor) for each in made)
        if not is_plain or not _is_dropped(tensors[tensor], tensors[made[0]]):
            return "its QUANTIZE is not a plain one from float32 to 8 or 16 bits"
        if any(len(self._writers[each]) > 1 or each in self._main.inputs for each in made):
            return "the result of its QUANTIZE is also written elsewhere"
        return made[0]

    def _before_output(self, tensor: int) -> int | str:
        writers = self._writers[tensor]
        if len(writers) != 1 or tensor in self._main.inputs or self._file.tensors[tensor].is_variable:
            return "it is not the result of one operator"
        if not _converts(writers[0], "DEQUANTIZE"):
            return f"{writers[0].op} makes it"
        source = writers[0].inputs[0]
        if not self._can_stand_for(source, tensor) or self._file.tensors[tensor].dtype != "float32":
            return "its DEQUANTIZE is not a plain one from 8 or 16 bits to float32"
        return source if len(self._writers[source]) <= 1 else "the input of its DEQUANTIZE is written several times"

    def _can_stand_for(self, inner: int, end: int) -> bool:
        tensor = self._file.tensors[inner]
        is_plain = tensor.data is None and not tensor.is_variable and tensor.shape == self._file.tensors[end].shape
        return is_plain and _scaling_of(tensor) is not None


def ends_of(file: ModelFile) -> Ends:
    """As they are."""
    main = file.subgraphs[0]
    return Ends(*(tuple(_end_of(file.tensors[each]) for each in side) for side in (main.inputs, main.outputs)))


def _end_of(tensor: FileTensor) -> End:
    scale, zero_point = _scaling_of(tensor) or (None, None)
    return End(tensor.name, tensor.shape, tensor.dtype, scale, zero_point, was=tensor.dtype)


def _scaling_of(tensor: FileTensor) -> tuple[float, int] | None:
    """The scale and the zero point of a quantised tensor that has one sound pair."""
    if tensor.dtype not in _QUANTIZED or not tensor.quantization:
        return None
    scale, *other_scales = set(tensor.quantization.scale)
    zero, *other_zeros = set(tensor.quantization.zero_point) or {0}
    limits = np.iinfo(tensor.dtype)
    is_sound = isfinite(scale) and scale > 0 and limits.min <= zero <= limits.max
    return (scale, zero) if is_sound and not other_scales and not other_zeros else None


def _converts(operator: FileOperator, op: str) -> bool:
    operands = operator.inputs + operator.outputs
    is_unary = len(operator.inputs) == len(operator.outputs) == 1 and min(operands) >= 0
    return operator.op == op and not operator.is_custom and is_unary


def _is_dropped(source: FileTensor, made: FileTensor) -> bool:
    """From integers, only where firmware needs no rounding to do the same."""
    old, new = _scaling_of(source), _scaling_of(made)
    if (source.dtype, made.dtype) == ("uint8", "int8") and old and new:
        return old == (new[0], new[1] + _UNSIGNED_OFFSET)
    return source.dtype == "float32"


def _signature(signature: Fields, moved: dict[str, dict[int, int]]) -> Fields:
    def new(entry: Fields, numbers: dict[int, int]) -> Fields:
        return entry | {"tensor_index": numbers.get(entry["tensor_index"], entry["tensor_index"])}

    return signature | {side: [new(each, numbers) for each in signature[side] or ()] for side, numbers in moved.items()}
