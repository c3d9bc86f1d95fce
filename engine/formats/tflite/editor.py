"""From records back to bytes, for a model whose tensors and operators have changed.

To change a model, append tensors to `ModelFile.tensors`, replace a subgraph's operators, and call `renumbered`.
"""

import io
import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from engine.base.errors import InputError
from engine.base.limits import MAX_MODEL_FILE_BYTES, require_at_most
from engine.formats.tflite.file import (
    ABSENT,
    OPTION_UNIONS,
    PLAN_METADATA,
    Data,
    FileOperator,
    FileSubgraph,
    FileTensor,
    ModelFile,
)
from engine.formats.tflite.schema import (
    DTYPES,
    IDENTIFIER,
    OPERATOR_NAMES,
    defaults,
    fields,
    members,
    options_table,
)
from engine.formats.tflite.tables import NEWER, Fields, TableWriter

ORDER_METADATA = "model_control_dependencies"  # names operators by position
COMPRESSION_METADATA = "COMPRESSION_METADATA"  # names tensors by number

_SCHEMA_VERSION, _PLAN_VERSION = 3, 0
_OPERATOR_NUMBERS = {name: number for number, name in OPERATOR_NAMES.items()}
_LAST_SHORT_CODE = _OPERATOR_NUMBERS["PLACEHOLDER_FOR_GREATER_OP_CODES"]


def new_operator(
    op: str, inputs: Iterable[int], outputs: Iterable[int], version: int = 1, **options: Any
) -> FileOperator:
    """A built-in operator, with the schema's default for each option that is not given."""
    table = options_table(op)
    if op not in _OPERATOR_NUMBERS or options.keys() - fields(table).keys():
        raise ValueError(f"the schema has no operator {op} with the options {sorted(options)}")
    return FileOperator(op, tuple(inputs), tuple(outputs), {**defaults(table), **options}, version, options_table=table)


def renumbered(file: ModelFile) -> ModelFile:
    """The model with each tensor in the subgraph that uses it, without unused tensors, and without a stored plan."""
    tensors: list[FileTensor] = []
    subgraphs, signatures = [], list(file.rest.get("signature_defs") or ())
    uses = [each.used_tensors.union(*(op.intermediates for op in each.operators)) - {ABSENT} for each in file.subgraphs]
    all_used, keeps_numbers = set().union(*uses), _names_tensors_elsewhere(file)
    for index, (subgraph, used) in enumerate(zip(file.subgraphs, uses, strict=True)):
        first = subgraph.first_tensor
        idle = set(file.tensor_range(index)) - all_used if keeps_numbers else set()
        kept = sorted(used | idle)
        numbers = {ABSENT: ABSENT} | {old: len(tensors) + position for position, old in enumerate(kept)}
        subgraphs.append(_with_numbers(subgraph, numbers)._replace(first_tensor=len(tensors)))
        local = {old - first: position for position, old in enumerate(kept)}
        signatures = [_signature(each, local) if each["subgraph_index"] == index else each for each in signatures]
        tensors += (_emptied(file.tensors[old]) if old in idle else file.tensors[old] for old in kept)
    rest = {**file.rest, "signature_defs": signatures or None}
    return file._replace(tensors=tuple(tensors), subgraphs=tuple(subgraphs), offsets=None, rest=rest)


def write_file(file: ModelFile) -> bytes:
    """Exactly these tensors and operators. Equal weights are stored once, inside the flatbuffer and aligned."""
    parts = _Parts(file.loose_buffers)
    subgraphs = [parts.subgraph(file, index) for index in range(len(file.subgraphs))]
    metadata = dict(file.metadata)
    if file.offsets is not None:
        metadata[PLAN_METADATA] = plan_bytes(len(subgraphs), file.offsets)
    entries = [{"name": name, "buffer": parts.buffer(data)} for name, data in metadata.items()]
    size = sum(map(len, parts.buffers.values()))
    require_at_most(size, MAX_MODEL_FILE_BYTES // 2, "bytes of weights to write")
    model = {
        "buffers": [{"data": parts.buffers.get(number) or None} for number in range(max(parts.buffers) + 1)],
        "version": _SCHEMA_VERSION,
        **file.rest,
        "operator_codes": [_code(*code) for code in parts.codes],
        "subgraphs": subgraphs,
        "metadata": entries or None,
    }
    writer = TableWriter(size + 256 * len(file.tensors) + 1024)
    writer.builder.Finish(writer.table("Model", model), IDENTIFIER)
    content = bytes(writer.builder.Output())
    return with_archive(content, file.archive) if file.archive else content


def require_writable(file: ModelFile) -> None:
    """Raises what `write_file` would for the file's tables and archive. Most have nothing that it could refuse."""
    operators = [each for subgraph in file.subgraphs for each in subgraph.operators]
    tables = [file.rest, *(each.rest for each in file.subgraphs), *(each.rest for each in file.tensors)]
    if file.archive or _has_newer_fields([*tables, *([each.rest, each.options] for each in operators)]):
        write_file(file)


def _has_newer_fields(value: object) -> bool:
    if isinstance(value, dict):
        return NEWER in value or any(map(_has_newer_fields, value.values()))
    return isinstance(value, list) and any(map(_has_newer_fields, value))


def plan_bytes(subgraphs: int, offsets: Sequence[int]) -> bytes:
    return struct.pack(f"<3i{len(offsets)}i", _PLAN_VERSION, subgraphs, len(offsets), *offsets)


def with_archive(content: bytes, archive: Data) -> bytes:
    """The model followed by the files of a zip archive, whose directory counts from the start of the whole."""
    import zipfile

    joined = io.BytesIO(content)
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(joined, "a") as new:
            require_at_most(sum(entry.file_size for entry in old.infolist()), MAX_MODEL_FILE_BYTES, "attached bytes")
            for entry in old.infolist():
                new.writestr(entry, old.read(entry))
    except zipfile.BadZipFile as error:
        raise InputError(f"the zip archive at its end is damaged: {error}") from error
    return joined.getvalue()


def _names_tensors_elsewhere(file: ModelFile) -> bool:
    """Compression and block-wise quantisation name tensors by number, in tables that are not rewritten."""
    tables = (each.rest.get("quantization") for each in file.tensors)
    return COMPRESSION_METADATA in file.metadata or any(table and table.get("details") for table in tables)


def _emptied(tensor: FileTensor) -> FileTensor:
    """An unused tensor that only holds its number, and takes no room in the arena."""
    return tensor if tensor.data is not None else FileTensor("", (0,), tensor.dtype)


def _with_numbers(subgraph: FileSubgraph, numbers: Mapping[int, int]) -> FileSubgraph:
    def new(tensors: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(numbers.__getitem__, tensors))

    operators = tuple(
        each._replace(inputs=new(each.inputs), outputs=new(each.outputs), intermediates=new(each.intermediates))
        for each in subgraph.operators
    )
    return subgraph._replace(inputs=new(subgraph.inputs), outputs=new(subgraph.outputs), operators=operators)


def _signature(signature: Fields, numbers: Mapping[int, int]) -> Fields:
    def new(entry: Fields) -> Fields:
        return entry | {"tensor_index": numbers.get(entry["tensor_index"], entry["tensor_index"])}

    return signature | {ends: list(map(new, signature[ends] or ())) for ends in ("inputs", "outputs")}


def _code(op: str, is_custom: bool, version: int) -> Fields:
    name = "CUSTOM" if is_custom else op
    number = _OPERATOR_NUMBERS[name] if name in _OPERATOR_NUMBERS else int(name.removeprefix("BUILTIN_"))
    return {
        "deprecated_builtin_code": min(number, _LAST_SHORT_CODE),
        "builtin_code": number,
        "custom_code": op if is_custom else None,
        "version": version,
    }


def _options(operator: FileOperator) -> Fields:
    table = "" if operator.is_custom else options_table(operator.op)
    if operator.options_table == "" and operator.options == defaults(table):
        return {}
    for key in OPTION_UNIONS:
        for number, member in members(fields("Operator")[key].type).items():
            if member == table:
                return {f"{key}_type": number, key: operator.options}
    return {}


class _Parts:
    """Makes the tables of a model, and numbers its buffers and operator codes on the way."""

    def __init__(self, loose_buffers: Mapping[int, Data]) -> None:
        self.buffers: dict[int, Data] = {0: b"", **loose_buffers}  # buffer 0 means no data
        self.numbers = {data: number for number, data in self.buffers.items()}
        self.free_numbers = (number for number in count() if number not in self.buffers)
        self.codes: dict[tuple[str, bool, int], int] = {}

    def buffer(self, data: Data) -> int:
        if data not in self.numbers:
            number = self.numbers[data] = next(self.free_numbers)
            self.buffers[number] = data
        return self.numbers[data]

    def subgraph(self, file: ModelFile, index: int) -> Fields:
        own = file.tensor_range(index)
        subgraph = _with_numbers(file.subgraphs[index], {ABSENT: ABSENT} | {old: old - own.start for old in own})
        return {
            **subgraph.rest,
            "name": subgraph.name or None,
            "tensors": [self.tensor(file.tensors[number]) for number in own],
            "inputs": subgraph.inputs,
            "outputs": subgraph.outputs,
            "operators": list(map(self.operator, subgraph.operators)),
        }

    def tensor(self, tensor: FileTensor) -> Fields:
        table = {
            **tensor.rest,
            "name": tensor.name or None,
            "shape": tensor.shape,
            "type": DTYPES.index(tensor.dtype) if tensor.dtype in DTYPES else int(tensor.dtype.removeprefix("type ")),
            "buffer": self.buffer(tensor.data or b""),
            "is_variable": tensor.is_variable,
            "shape_signature": tensor.shape_signature,
        }
        if tensor.quantization:
            (scale, zero_point, axis), rest = tensor.quantization, table.pop("quantization", None) or {}
            table["quantization"] = {**rest, "scale": scale, "zero_point": zero_point, "quantized_dimension": axis}
        return table

    def operator(self, operator: FileOperator) -> Fields:
        code = (operator.op, operator.is_custom, operator.version)
        return {
            **operator.rest,
            **_options(operator),
            "opcode_index": self.codes.setdefault(code, len(self.codes)),
            "inputs": operator.inputs,
            "outputs": operator.outputs,
            "intermediates": operator.intermediates or None,
            "custom_options": operator.custom_options,
        }
