"""Moving a model's large weights into a file beside it, and back.

ONNX Runtime maps such a file. Weights inside the model it reads, parses and copies, so it holds them more than once.
"""

from collections.abc import Iterator, Mapping

from onnx import ModelProto, TensorProto, numpy_helper

from engine.formats.onnx.external import location_of
from engine.formats.onnx.facts import OBJECTS, Fact
from engine.formats.onnx.protos import graphs_in
from engine.formats.onnx.values import weight_array
from engine.formats.onnx.wire import LARGE_BYTES
from engine.transforms.onnx.flow import stored_size

_PAGE_BYTES = 4096  # each weight is mapped by itself, so a page that two of them shared would count twice
_ELEMENT_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")


def tensors_of(model: ModelProto) -> Iterator[TensorProto]:
    """The initializers and the values of Constant nodes, however deep."""
    for graph in graphs_in(model.graph):
        yield from graph.initializer
        constants = (node for node in graph.node if node.op_type == "Constant")
        yield from (entry.t for node in constants for entry in node.attribute if entry.HasField("t"))


def size_of(tensor: TensorProto) -> int:
    return stored_size(Fact(tensor.data_type, tuple(tensor.dims)))


def weight_files(model: ModelProto) -> list[str]:
    return sorted(set(filter(None, map(location_of, tensors_of(model)))))


def movable(model: ModelProto) -> list[TensorProto]:
    """The large weights inside the file. Small ones stay, as shapes may depend on their values."""
    inside = (each for each in tensors_of(model) if location_of(each) is None and each.data_type != OBJECTS)
    return [each for each in inside if size_of(each) > LARGE_BYTES]


def mark_as_beside(model: ModelProto, location: str) -> None:
    """For a draft, which has no weights to move."""
    for tensor in movable(model):
        _refer(tensor, {"location": location})


def move_beside(model: ModelProto, location: str) -> bytes:
    """The content of the file that the model then names."""
    parts, end = [], 0
    for tensor in movable(model):
        raw = tensor.raw_data or numpy_helper.from_array(weight_array(tensor.name, tensor)).raw_data
        gap = -end % _PAGE_BYTES
        parts += [bytes(gap), raw]
        _refer(tensor, {"location": location, "offset": str(end + gap), "length": str(len(raw))})
        end += gap + len(raw)
    return b"".join(parts)


def move_inside(model: ModelProto, files: Mapping[str, bytes]) -> None:
    """Undoes `move_beside`."""
    for tensor in tensors_of(model):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if entries.get("location") in files:
            start = int(entries["offset"])
            tensor.raw_data = files[entries["location"]][start : start + int(entries["length"])]
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")


def _refer(tensor: TensorProto, entries: Mapping[str, str]) -> None:
    for field in (*_ELEMENT_FIELDS, "external_data"):
        tensor.ClearField(field)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
