"""Turning actions into TensorFlow Lite operators and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.base.names import Names
from engine.formats.tflite.editor import new_operator
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.ops.operator import Quantization
from engine.ops.padding import Paddings, padded_shape
from engine.ops.shapes import with_length
from engine.transforms.actions import UNCUT, Action, Piece
from engine.transforms.routes import Edit
from engine.transforms.tflite.copies import FILL, Copiers

# The version that first has the type. TFLite Micro ignores it, but other interpreters choose their kernel by it.
_VERSIONS = {
    "SLICE": {"int8": 2, "int16": 4},
    "STRIDED_SLICE": {"int8": 2, "int16": 2},
    "ADD": {"int8": 2, "int16": 3},
    "PAD": {"int8": 2, "int16": 3},
    "CONCATENATION": {"int8": 2, "int16": 3},
    FILL: {},
}
_REST = -1  # as a size of SLICE: up to the end


class Assembly:
    """The operators for some actions. New tensors follow the original ones in `tensors`."""

    def __init__(self, tensors: Sequence[FileTensor], originals: Sequence[FileOperator], copiers: Copiers) -> None:
        self.copiers = copiers
        self.tensors = list(tensors)
        self.originals = originals  # by operation
        self.numbers: dict[Piece, int] = {}
        self._constants: dict[Any, int] = {}
        self._names = Names(taken=(tensor.name for tensor in tensors))

    def operator(self, action: Action) -> FileOperator:
        if action.kind == "whole":
            return self.originals[action.operation]
        if action.part and isinstance(edit := action.part.edit, Edit):
            return self._pad(action, edit.paddings or ()) if action.kind == "pad" else self._part(action, edit)
        pieces, (output,) = list(filter(None, action.inputs)), filter(None, action.outputs)
        if action.kind == "join":
            return self._copy("CONCATENATION", [*map(self.number, pieces)], self.number(output), axis=pieces[0].axis)
        return self._slice(pieces[0], output) if action.kind == "slice" else self._fill(pieces, output)

    def _slice(self, source: Piece, output: Piece) -> FileOperator:
        """Each constant costs RAM. They say nothing of the other axes, so slices of different tensors share them."""
        rank, axis, start = len(self.tensors[output.tensor].shape), output.axis, output.start - source.start
        length = output.stop - output.start
        inputs = [self.number(source), self._constant(with_length([0] * rank, axis, start))]
        if self.copiers.slice == "SLICE":
            sizes = self._constant(with_length([_REST] * rank, axis, length))
            return self._copy("SLICE", [*inputs, sizes], self.number(output))
        inputs += [self._constant(with_length([0] * rank, axis, start + length)), self._constant((1,) * rank)]
        return self._copy("STRIDED_SLICE", inputs, self.number(output), end_mask=2**rank - 1 - 2**axis)

    def _part(self, action: Action, edit: Edit) -> FileOperator:
        original = self.originals[action.operation]
        inputs = [
            self._constant(edit.constants[position]) if position in edit.constants else self.number(piece)
            for position, piece in enumerate(action.inputs)
            if piece or original.op != "CONCATENATION"
        ]
        outputs = tuple(map(self.number, action.outputs))
        return original._replace(inputs=tuple(inputs), outputs=outputs, options={**original.options, **edit.options})

    def _pad(self, action: Action, paddings: Paddings) -> FileOperator:
        source, padded = map(self.number, (*action.inputs, *action.outputs))
        self.tensors[padded] = self.tensors[padded]._replace(shape=padded_shape(self.tensors[source].shape, paddings))
        return self._copy("PAD", [source, self._constant(paddings)], padded)

    def _fill(self, pieces: Sequence[Piece], output: Piece) -> FileOperator:
        """The last of the pieces goes into a tensor with the whole shape, which the first share makes by padding."""
        share, shape, filled = pieces[-1], self.tensors[output.tensor].shape, self.number(output)
        self.tensors[filled] = self.tensors[filled]._replace(shape=shape)
        inputs, zeros = list(map(self.number, pieces)), [0] * len(shape)
        before = with_length(zeros, share.axis, share.start)
        if len(pieces) == 1:
            after = with_length(zeros, share.axis, shape[share.axis] - share.stop)
            return self._copy("PAD", [*inputs, self._constant(tuple(zip(before, after, strict=True)))], filled)
        if self.copiers.fill == FILL:
            return self._copy(FILL, [*inputs, self._constant(before)], filled)
        return self._copy("ADD", inputs, filled, pot_scale_int16=False)

    def _copy(self, op: str, inputs: Sequence[int], output: int, **options: Any) -> FileOperator:
        return new_operator(op, inputs, [output], _VERSIONS[op].get(self.tensors[output].dtype, 1), **options)

    def number(self, piece: Piece | None) -> int:
        if piece is None or piece.axis == UNCUT:
            return ABSENT if piece is None else piece.tensor
        if piece not in self.numbers:
            name = self._names.claim(f"t{piece.tensor}[{':,' * piece.axis}{piece.start}:{piece.stop}]")
            self.numbers[piece] = self._add(_piece_of(self.tensors[piece.tensor], piece)._replace(name=name))
        return self.numbers[piece]

    def _constant(self, integers: Any) -> int:
        if integers not in self._constants:
            values = np.array(integers, "<i4")
            self._constants[integers] = self._add(FileTensor("", values.shape, "int32", values.tobytes()))
        return self._constants[integers]

    def _add(self, tensor: FileTensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def _piece_of(tensor: FileTensor, piece: Piece) -> FileTensor:
    """It keeps the tensor's quantisation, so that integer results stay the same."""
    axis, positions = piece.axis, slice(piece.start, piece.stop)
    data, scales, rest = tensor.data, tensor.quantization, tensor.rest
    if data is not None:
        elements = np.frombuffer(data, np.uint8).reshape(*tensor.shape[: axis + 1], -1)
        data = elements[..., positions, :].tobytes()
    if scales and len(scales.scale) > 1:
        others = {key: value for key, value in (rest.get("quantization") or {}).items() if key not in ("min", "max")}
        rest = {**rest, "quantization": others}
        zero_point = scales.zero_point[positions] if len(scales.zero_point) > 1 else scales.zero_point
        scales = Quantization(scales.scale[positions], zero_point, axis)
    shape = with_length(tensor.shape, axis, piece.stop - piece.start)
    return tensor._replace(shape=shape, data=data, quantization=scales, shape_signature=None, rest=rest)
