"""The sizes that the user gives: named dimensions, whole shapes of inputs, and bounds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import zip_longest

from onnx import TypeProto

from engine.base.arithmetic import evaluate, names_in
from engine.base.errors import InputError, Remedy, UnknownSizeError, UnusedSizeError, suggestion
from engine.formats.onnx.classical import is_classical
from engine.formats.onnx.facts import (
    Fact,
    OpenShape,
    Outline,
    Shape,
    Varying,
    between,
    format_shape,
    least_of,
    outline_of,
    require_plannable,
)
from engine.formats.onnx.network import Network
from engine.formats.onnx.protos import text
from engine.ir.model import Sizes

_PLACEHOLDERS = ("", "?", "None", "-1")  # what exporters write for a length that has no name


def declared_dims(network: Network) -> list[str]:
    return list(dict.fromkeys(name for kind in network.declared.values() for name in dim_names(kind) if name))


def operands_of(dim: str) -> tuple[str, ...]:
    """The names within a name that is arithmetic, such as `past + new`."""
    return () if dim.isidentifier() else names_in(dim) or ()


def require_known_names(network: Network, sizes: Sizes) -> None:
    dims = {name for dim in network.once(declared_dims) for name in (dim, *operands_of(dim))}
    _require_among("dims", sizes.dims, dims, "dimension")
    _require_among("shapes", sizes.shapes, network.main.inputs, "input")
    if sizes.bounds:
        tensors = {*network.main.inputs, *(name for op in network.main.walk() for name in op.outputs if name)}
        _require_among("bounds", sizes.bounds, tensors, "input or node output")


def _require_among(option: str, names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            listed = f" (it has {', '.join(map(repr, sorted(known)))})" if 0 < len(known) <= 8 else ""
            message = f"{name}: the model has no {what} {name!r}{suggestion(name, known) or listed}"
            raise UnusedSizeError(message, option=option, name=name)


def named_lengths(network: Network, sizes: Sizes) -> dict[str, int]:
    """The user's dimensions, the names to which the user's shapes give one length, and the arithmetic on both."""
    found = defaultdict(set)
    for tensor, shape in sizes.shapes.items():
        for name, length in zip(dim_names(network.declared.get(tensor)), shape, strict=False):
            found[name].add(length)
            # Exporters often put a name that is arithmetic on an input that it does not describe.
            if sizes.dims.get(name, length) != length and not operands_of(name):
                cause = f"the shape {format_shape(shape)} that is given for input {tensor!r}"
                raise InputError(f"{name}={sizes.dims[name]} contradicts {cause}", option="dims")
    lengths = {name: among.pop() for name, among in found.items() if name and len(among) == 1} | dict(sizes.dims)
    needed = {dim for name in network.main.inputs for dim in dim_names(network.declared.get(name))} - found.keys()
    for dim in network.once(declared_dims):
        if dim in needed or dim in sizes.dims:
            lengths |= _worked_out(dim, lengths)
        elif dim not in lengths:
            with suppress(InputError):  # it names only results, whose shapes come from the operators
                lengths |= _worked_out(dim, lengths)
    return lengths


def _worked_out(dim: str, lengths: Mapping[str, int]) -> dict[str, int]:
    operands = operands_of(dim)
    if not operands or not all(name in lengths for name in operands):
        return {}
    length = evaluate(dim, {name: lengths[name] for name in operands})
    values = " and ".join(f"{name}={lengths[name]}" for name in operands)
    if length < 0:
        raise InputError(f"{values} would make the dimension {dim!r} negative", option="dims")
    if lengths.get(dim, length) != length:
        remedy = Remedy("shapes", "sets an input whose dimension has a misleading name")
        raise InputError(
            f"{dim}={lengths[dim]} contradicts {values}, which give {length}", option="dims", remedy=remedy
        )
    return {dim: length}


def input_facts(network: Network, sizes: Sizes, dims: Mapping[str, int]) -> dict[str, Fact]:
    facts = {}
    open_inputs = {}
    for name in network.main.inputs:
        kind = network.declared.get(name)
        outline = outline_of(name, kind, dims)
        require_plannable(name, outline.dtype, network.once(is_classical))
        if name in sizes.shapes:
            outline = outline._replace(shape=_checked_shape(name, outline_of(name, kind, {}), sizes.shapes[name]))
        if name in sizes.bounds:
            outline = _with_input_bound(name, outline, sizes.bounds[name], dim_names(kind))
        if (shape := outline.fixed_shape) is None:
            open_inputs[name] = outline
        else:
            facts[name] = Fact(outline.dtype, shape)
    if open_inputs:
        raise _open_inputs_error(network, open_inputs, dims)
    return facts


def _with_input_bound(name: str, outline: Outline, bound: Shape, dims: list[str]) -> Outline:
    """By the standard, dimensions of the same name are equal."""
    lengths = zip_longest(with_bound(name, outline, bound).fixed_shape or (), dims)
    return outline._replace(shape=tuple(between(least_of(n), n, f"{dim} <= {n}" if dim else "") for n, dim in lengths))


def _checked_shape(name: str, declared: Outline, shape: Shape) -> Shape:
    if not declared.admits(shape):
        cause = f"contradicts the model, which declares {format_shape(declared.shape)}"
        raise InputError(f"{name}={format_shape(shape)} {cause}", option="shapes")
    return tuple(shape)


def opened(shape: OpenShape | None) -> OpenShape | None:
    """With the lengths that vary left open."""
    return shape and tuple(None if isinstance(length, Varying) else length for length in shape)


def with_bound(name: str, outline: Outline, bound: Shape) -> Outline:
    """The outline of a tensor within a bound. One number may stand for the only length that is open or varies."""
    setting = f"{name}={format_shape(bound)}"
    known = (None,) * len(bound) if outline.shape is None else outline.shape
    free = outline._replace(shape=opened(known))
    assert free.shape is not None
    if len(bound) == free.shape.count(None) == 1:
        bound = tuple(bound[0] if length is None else length for length in free.shape)
    least = [least_of(length or 0) for length in known]
    has_room = len(bound) == len(least) and all(low <= high for low, high in zip(least, bound, strict=True))
    if not has_room or (free.shape == known and not free.admits(bound)):
        cause = f"does not match the tensor's shape, which is {format_shape(free.shape)}"
        raise InputError(f"{setting} {cause}", option="bounds")
    return Outline(outline.dtype, tuple(map(between, least, bound)))


def _open_inputs_error(
    network: Network, open_inputs: Mapping[str, Outline], known_dims: Mapping[str, int]
) -> UnknownSizeError:
    dims: dict[str, None] = {}
    shapes = {}
    for tensor, outline in open_inputs.items():
        lengths = zip(dim_names(network.declared[tensor]), outline.shape or (), strict=True)
        names = [name for name, length in lengths if length is None]
        if names and all(names):
            dims |= dict.fromkeys(
                part for name in names for part in parts_of(name, network, known_dims) if part not in known_dims
            )
        else:
            shapes[tensor] = format_shape(outline.shape)
    first, outline = next(iter(open_inputs.items()))
    shown = _with_names(outline, network.declared[first])
    message = f"input {first!r} has an open shape, {shown}"
    return UnknownSizeError(message, dims=dims, shapes=shapes)


def parts_of(dim: str, network: Network, known_dims: Collection[str] = ()) -> tuple[str, ...]:
    """The names to ask for: the operands of a name that is arithmetic, unless the model never uses one on its own."""
    operands = operands_of(dim)
    return operands if any(name in known_dims or name in network.once(declared_dims) for name in operands) else (dim,)


def _with_names(outline: Outline, kind: TypeProto) -> str:
    if outline.shape is None:
        return "of unknown rank"
    lengths = zip(dim_names(kind), outline.shape, strict=True)
    return f"[{', '.join((name or '?') if length is None else str(length) for name, length in lengths)}]"


def dim_names(kind: TypeProto | None) -> list[str]:
    """One name per dimension; empty where it has none."""
    names: Iterable[str] = () if kind is None else (text(dim.dim_param) for dim in kind.tensor_type.shape.dim)
    return ["" if name in _PLACEHOLDERS else name for name in names]
