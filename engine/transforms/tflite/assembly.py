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

FILL = "DYNAMIC_UPDATE_SLICE"
# The version that first has the type. TFLite Micro ignores it, but other interpreters choose their kernel by it.
_VERSIONS = {
    "SLICE": {"int8": 2, "int16": 4},
    "PAD": {"int8": 2, "int16": 3},
    "CONCATENATION": {"int8": 2, "int16": 3},
    FILL: {},
}
_REST = -1  # as a size of SLICE: up to the end


class Assembly:
    """The operators for some actions. New tensors follow the original ones in `tensors`."""

    def __init__(self, tensors: Sequence[FileTensor], originals: Sequence[FileOperator]) -> None:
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
            return self._copy("CONCATENATION", [*map(self._number, pieces)], self._number(output), axis=pieces[0].axis)
        if action.kind != "slice":
            return self._fill(pieces, output)
        rank = len(self.tensors[output.tensor].shape)
        starts = with_length([0] * rank, output.axis, output.start - pieces[0].start)
        # With -1 for the other sizes, slices of different tensors share their constants, and each costs RAM.
        sizes = with_length([_REST] * rank, output.axis, output.stop - output.start)
        inputs = [self._number(pieces[0]), self._constant(starts), self._constant(sizes)]
        return self._copy("SLICE", inputs, self._number(output))

    def _part(self, action: Action, edit: Edit) -> FileOperator:
        original = self.originals[action.operation]
        inputs = [
            self._constant(edit.constants[position]) if position in edit.constants else self._number(piece)
            for position, piece in enumerate(action.inputs)
            if piece or original.op != "CONCATENATION"
        ]
        outputs = tuple(map(self._number, action.outputs))
        return original._replace(inputs=tuple(inputs), outputs=outputs, options={**original.options, **edit.options})

    def _pad(self, action: Action, paddings: Paddings) -> FileOperator:
        source, padded = map(self._number, (*action.inputs, *action.outputs))
        self.tensors[padded] = self.tensors[padded]._replace(shape=padded_shape(self.tensors[source].shape, paddings))
        return self._copy("PAD", [source, self._constant(paddings)], padded)

    def _fill(self, pieces: Sequence[Piece], output: Piece) -> FileOperator:
        """The last of the pieces goes into a tensor with the whole shape, which the first share makes by padding."""
        share, shape, filled = pieces[-1], self.tensors[output.tensor].shape, self._number(output)
        self.tensors[filled] = self.tensors[filled]._replace(shape=shape)
        inputs, zeros = list(map(self._number, pieces)), [0] * len(shape)
        if len(pieces) > 1:
            return self._copy(FILL, [*inputs, self._constant(with_length(zeros, share.axis, share.start))], filled)
        after = with_length(zeros, share.axis, shape[share.axis] - share.stop)
        return self._copy("PAD", [*inputs, self._constant(tuple(zip(zeros, after, strict=True)))], filled)

    def _copy(self, op: str, inputs: Sequence[int], output: int, **options: Any) -> FileOperator:
        return new_operator(op, inputs, [output], _VERSIONS[op].get(self.tensors[output].dtype, 1), **options)

    def _number(self, piece: Piece | None) -> int:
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
