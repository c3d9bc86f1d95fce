"""A .tflite file as plain records. Every index in them is in range, and weights are views of the file's bytes.

Each record's `rest` holds the fields of its table that memplan has no use for, so that they can be written back.
"""

import mmap
import struct
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from engine.base.errors import InputError
from engine.formats.tflite.schema import DTYPES, IDENTIFIER, OPERATOR_NAMES, defaults, fields, options_table
from engine.formats.tflite.tables import Fields, TableReader, table_name
from engine.ops.operator import Quantization

PLAN_METADATA = "OfflineMemoryAllocation"
PLAN_HEADER_WORDS = 3  # version, number of subgraphs, number of offsets
ONLINE = -1  # the offset that leaves a tensor to the runtime
ABSENT = -1  # an optional input or output that is not connected
OPTION_UNIONS = ("builtin_options", "builtin_options2")

Data = bytes | memoryview

_NOTHING: Mapping[Any, Any] = MappingProxyType({})
# For each control operator, the options that name the subgraphs that it runs.
_CALLEES = {
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "STABLEHLO_WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "CALL_ONCE": ("init_subgraph_index",),
    "CALL": ("subgraph",),
}


class FileTensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    data: Data | None = None  # a constant's bytes; empty if they lie in another file
    quantization: Quantization | None = None  # None if it has no scale
    is_variable: bool = False
    shape_signature: tuple[int, ...] | None = None  # the shape with -1 for each length that may vary
    is_outside: bool = False  # its data lies after the flatbuffer, or in another file
    rest: Mapping[str, Any] = _NOTHING

    @property
    def data_size(self) -> int | None:
        return None if self.data is None else len(self.data)

    @property
    def is_resizable(self) -> bool:
        return -1 in (self.shape_signature or ())


class FileOperator(NamedTuple):
    op: str  # a built-in operator's name in the schema, or a custom code
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = _NOTHING  # by the schema's field names; an enum is its number
    version: int = 1
    is_custom: bool = False
    custom_options: Data | None = None
    intermediates: tuple[int, ...] = ()
    options_table: str | None = None  # "" if the file stores no options; None means the operator's usual table
    rest: Mapping[str, Any] = _NOTHING

    @property
    def callees(self) -> tuple[int, ...]:
        """The subgraphs that it runs."""
        if self.is_custom or self.op not in _CALLEES:
            return ()
        return tuple(self.options.get(name, 0) for name in _CALLEES[self.op])

    @property
    def is_flex(self) -> bool:
        """Whether it is one of TensorFlow's own operators, which only TensorFlow can run."""
        return self.is_custom and self.op.startswith("Flex")

    @property
    def axis(self) -> int | None:
        return self.options.get("axis", 0) if self.op == "CONCATENATION" and not self.is_custom else None


class FileSubgraph(NamedTuple):
    name: str
    first_tensor: int  # tensors are numbered through all subgraphs, as a stored plan numbers them
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[FileOperator, ...]
    rest: Mapping[str, Any] = _NOTHING

    @property
    def used_tensors(self) -> set[int]:
        operands = {tensor for operator in self.operators for tensor in operator.inputs + operator.outputs}
        return operands.union(self.inputs, self.outputs) - {ABSENT}


class ModelFile(NamedTuple):
    tensors: tuple[FileTensor, ...]
    subgraphs: tuple[FileSubgraph, ...]
    metadata: Mapping[str, Data] = _NOTHING  # all but the stored plan
    offsets: tuple[int, ...] | None = None  # the stored plan, one entry per tensor
    loose_buffers: Mapping[int, Data] = _NOTHING  # by number, those that only the content of some metadata names
    archive: Data = b""  # the whole file, if it ends in a zip archive of labels and the like
    rest: Mapping[str, Any] = _NOTHING

    def tensor_range(self, subgraph: int) -> range:
        is_last = subgraph + 1 == len(self.subgraphs)
        end = len(self.tensors) if is_last else self.subgraphs[subgraph + 1].first_tensor
        return range(self.subgraphs[subgraph].first_tensor, end)


def read_file(content: bytes | mmap.mmap) -> ModelFile:
    if content[4:8] != IDENTIFIER:
        raise InputError("not a TensorFlow Lite model: bytes 4 to 7 are not 'TFL3'")
    parser = _Parser(content)
    try:
        return parser.model()
    except InputError as error:
        raise InputError(f"{parser.place}: {error}") from error
    except struct.error as error:
        raise InputError(f"{parser.place} reaches outside the file, which is cut off or damaged") from error


def _index(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise InputError(f"names {what} {index}, but there are {count}; the file is damaged")
    return index


class _Parser(TableReader):
    """Each method takes the fields that it knows out of a table, and what remains is the record's `rest`."""

    def model(self) -> ModelFile:
        model = self.table("Model", self.follow(0))
        subgraphs, entries = model.pop("subgraphs"), model.pop("metadata") or ()
        if not subgraphs:
            raise InputError("the model has no subgraphs")
        self.subgraph_count, self.codes = len(subgraphs), model.pop("operator_codes") or ()
        self.buffers = [self.buffer(*each) for each in enumerate(model.pop("buffers") or ())]
        self.tensors: list[FileTensor] = []
        self.named_buffers = {0, *(entry["buffer"] for entry in entries)}
        parts = tuple(self.subgraph(*each) for each in enumerate(subgraphs))
        data = {number: data for number, (data, _) in enumerate(self.buffers) if data}
        metadata = {entry["name"] or "": data.get(entry["buffer"], b"") for entry in entries}
        plans = [entry["buffer"] for entry in entries if entry["name"] == PLAN_METADATA]
        offsets = self.offsets(plans[-1]) if plans else None  # the runtime obeys the last too
        metadata.pop(PLAN_METADATA, None)
        claimed = self.named_buffers - set(model["metadata_buffer"] or ())
        loose = {number: each for number, each in data.items() if number not in claimed}
        archive = self.content if self.content[-22:-18] == b"PK\5\6" else b""  # a zip archive's last record
        return ModelFile(tuple(self.tensors), parts, metadata, offsets, loose, archive, model)

    def buffer(self, index: int, buffer: Fields) -> tuple[Data | None, bool]:
        self.path = [("buffer", index)]
        if buffer["offset"] > 1:  # 0 and 1 both mean that nothing follows the flatbuffer
            return self.view(buffer["offset"], buffer["size"]) or None, True
        return buffer["data"] or None, False

    def subgraph(self, index: int, subgraph: Fields) -> FileSubgraph:
        first, operators = len(self.tensors), []
        for position, tensor in enumerate(subgraph.pop("tensors") or ()):
            self.path = [("subgraph", index), ("tensor", position)]
            self.tensors.append(self.tensor(tensor))
        for position, operator in enumerate(subgraph.pop("operators") or ()):
            self.path = [("subgraph", index), ("operator", position)]
            operators.append(self.operator(operator, first))
        self.path = [("subgraph", index)]
        inputs, outputs = self.operands(subgraph.pop("inputs"), first), self.operands(subgraph.pop("outputs"), first)
        if ABSENT in inputs + outputs:
            raise InputError("names tensor -1 as an input or output; the file is damaged")
        return FileSubgraph(subgraph.pop("name") or "", first, inputs, outputs, tuple(operators), subgraph)

    def tensor(self, tensor: Fields) -> FileTensor:
        kind, buffer = tensor.pop("type"), tensor.pop("buffer")
        data, is_outside = self.buffers[_index(buffer, len(self.buffers), "buffer")] if buffer else (None, False)
        self.named_buffers.add(buffer)
        if tensor["external_buffer"] and data is None:
            data, is_outside = b"", True
        quantization = None
        if tensor["quantization"] and tensor["quantization"]["scale"]:
            rest = tensor["quantization"] = dict(tensor["quantization"])  # tensors may share the table
            scale, zero_point, axis = rest.pop("scale"), rest.pop("zero_point"), rest.pop("quantized_dimension")
            quantization = Quantization(scale, zero_point or (), axis)
        return FileTensor(
            name=tensor.pop("name") or "",
            shape=tensor.pop("shape") or (),
            dtype=DTYPES[kind] if 0 <= kind < len(DTYPES) else f"type {kind}",
            data=data,
            quantization=quantization,
            is_variable=tensor.pop("is_variable"),
            shape_signature=tensor.pop("shape_signature"),
            is_outside=is_outside and data is not None,
            rest=tensor,
        )

    def operator(self, operator: Fields, first: int) -> FileOperator:
        code = self.codes[_index(operator.pop("opcode_index"), len(self.codes), "operator code")]
        number = max(code["deprecated_builtin_code"], code["builtin_code"])
        op = OPERATOR_NAMES.get(number, f"BUILTIN_{number}")
        usual, table = options_table(op), ""
        options = defaults(usual)
        for key in OPTION_UNIONS:  # the runtime ignores a table of another kind, which therefore stays in `rest`
            if operator[key] is not None and table_name(key, fields("Operator")[key], operator) == usual:
                options, table = operator.pop(key), usual
                del operator[f"{key}_type"]
        start, size = operator.pop("large_custom_options_offset"), operator.pop("large_custom_options_size")
        custom_options = operator.pop("custom_options")
        record = FileOperator(
            op=code["custom_code"] or op if op == "CUSTOM" else op,
            inputs=self.operands(operator.pop("inputs"), first),
            outputs=self.operands(operator.pop("outputs"), first),
            options=options,
            version=code["version"],
            is_custom=op == "CUSTOM",
            custom_options=self.view(start, size) if start > 1 else custom_options,
            intermediates=self.operands(operator.pop("intermediates"), first),
            options_table=table,
            rest=operator,
        )
        for callee in record.callees:
            _index(callee, self.subgraph_count, "subgraph")
        return record

    def offsets(self, buffer: int) -> tuple[int, ...]:
        self.path = [("the metadata", PLAN_METADATA)]
        plan, is_outside = self.buffers[_index(buffer, len(self.buffers), "buffer")]
        if is_outside:
            raise InputError("it lies after the flatbuffer, where TFLite Micro does not find it")
        end = PLAN_HEADER_WORDS + len(self.tensors)
        words = struct.unpack_from(f"<{end}i", plan) if plan and len(plan) >= 4 * end else ()
        if not words or words[PLAN_HEADER_WORDS - 1] != len(self.tensors):
            raise InputError(f"it does not hold one offset for each of the model's {len(self.tensors):,} tensors")
        offsets = words[PLAN_HEADER_WORDS:]
        if min(offsets, default=0) < ONLINE:
            raise InputError(f"tensor {offsets.index(min(offsets))} has the negative offset {min(offsets)}")
        return offsets

    def operands(self, indices: tuple[int, ...] | None, first: int) -> tuple[int, ...]:
        count = len(self.tensors) - first
        return tuple(index if index == ABSENT else first + _index(index, count, "tensor") for index in indices or ())
