"""The sizes of a graph's tensors on a target."""

from collections.abc import Mapping

from engine.base.errors import InputError, UnknownSizeError
from engine.ir.graph import VARIABLES, Tensor, Workspace
from engine.ir.program import Value
from engine.ir.sizes import raw_size, stored_shape
from engine.ir.target import Target

UNKNOWN_LENGTHS = frozenset((-1, -2))


def has_unknown_size(tensor: Tensor) -> bool:
    return tensor.size is None and not UNKNOWN_LENGTHS.isdisjoint(tensor.shape or ())


def tensor_values(tensors: Mapping[str, Tensor], target: Target) -> dict[str, Value]:
    """A large model has few distinct shapes, so each is worked out once."""
    known: dict[Tensor, Value] = {}
    values = {}
    for name, tensor in tensors.items():
        like = known.get(tensor) or known.setdefault(tensor, tensor_value(name, tensor, target))
        values[name] = Value(name, like.size, like.raw_size, like.shape, tensor)
    return values


def tensor_value(name: str, tensor: Tensor, target: Target) -> Value:
    try:
        return _sized(name, tensor, target)
    except InputError as error:
        error.args = (f"tensor {name!r}: {error.args[0]}",)
        raise


def workspace_value(name: str, workspace: int | Workspace) -> Value:
    if isinstance(workspace, int):
        workspace = Workspace(size=workspace)
    spec = Tensor(
        size=workspace.size,
        space=workspace.space,
        offset=workspace.offset,
        alignment=workspace.alignment,
        keep=workspace.keep,
    )
    return Value(name, workspace.size, workspace.size, None, spec)


def _sized(name: str, tensor: Tensor, target: Target) -> Value:
    lengths = _lengths(tensor)
    if has_unknown_size(tensor):
        if not tensor.external:
            raise InputError("it must be planned statically, but its shape has an unknown dimension")
        raw_size((), tensor.dtype or "")
        return Value(name, tensor.max_size or 0, tensor.max_size or 0, None, tensor)
    if lengths is None or tensor.dtype is None or min(lengths, default=0) < 0:
        return Value(name, tensor.size or 0, tensor.size or 0, None, tensor)
    shape = stored_shape(lengths, tensor.dtype, tensor.layout)
    raw = raw_size(shape, tensor.dtype)
    if tensor.size is None:
        # The model file holds weights back to back; only what kernels write is padded.
        is_weight = tensor.kind == "constant" and tensor.space != VARIABLES
        return Value(name, raw if is_weight else target.stored_size(raw), raw, shape, tensor)
    if tensor.size < raw:
        raise InputError(f'its "size" of {tensor.size:,} is less than the {raw:,} bytes that its shape needs')
    return Value(name, tensor.size, raw, shape, tensor)


def _lengths(tensor: Tensor) -> tuple[int, ...] | None:
    if tensor.shape is None:
        return None
    lengths = []
    for length in tensor.shape:
        if isinstance(length, str):
            raise UnknownSizeError(f"dimension {length!r} is open", dims=[length])
        if length < min(UNKNOWN_LENGTHS):
            raise InputError(f"its shape has the negative dimension {length}")
        lengths.append(length)
    return tuple(lengths)
