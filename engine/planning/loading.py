"""Opening a model: from a file, from bytes or from an object in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from engine.base.arithmetic import evaluate, names_in
from engine.base.collector import collector_paused
from engine.base.errors import InputError, UnusedSizeError, about
from engine.base.values import by_name, length, read_option, shape
from engine.formats import table
from engine.formats.in_memory import source_of
from engine.ir.model import Model, Sizes
from engine.ir.source import Source
from engine.runtimes.table import runtime_for

Dims = Mapping[str, int | str]
Shapes = Mapping[str, Sequence[int] | str]
Texts = str | Sequence[str]  # each NAME=VALUE, as on the command line


def load(
    path: Any,
    *,
    dims: Dims | Texts | None = None,
    shapes: Shapes | Texts | None = None,
    bounds: Shapes | Texts | None = None,
    name: str | None = None,
) -> Model:
    """Read a path, bytes, an `onnx.ModelProto`, graph JSON as a dict, or a buffer list as a DataFrame.

    A value of `dims` may be arithmetic on the others. `name` stands for the path in messages, and gives the suffix.
    """
    return load_all([source_of(path, name)], dims=dims, shapes=shapes, bounds=bounds)[0]


@collector_paused()
def load_all(
    paths: Iterable[Any],
    *,
    dims: Dims | Texts | None = None,
    shapes: Shapes | Texts | None = None,
    bounds: Shapes | Texts | None = None,
) -> list[Model]:
    """Several models with one set of sizes. Each takes those that it has a use for, and none may be left over."""
    sources, formulas = [source_of(path) for path in paths], dims_of(dims)
    with about(", ".join(source.name for source in sources)):
        sizes = Sizes(_worked_out(formulas), shapes_of("shapes", shapes), shapes_of("bounds", bounds))
    # A name that only serves the arithmetic of another need not be a dimension of any model.
    operands = {("dims", name) for value in formulas.values() for name in _operands(value, formulas)}
    models: list[Model] = []
    left_over: dict[tuple[str, str], UnusedSizeError] = {}
    for source in sources:
        refused: dict[tuple[str, str], UnusedSizeError] = {}
        try:
            models.append(replace(_read(source, sizes, refused), formulas=formulas))
        except InputError:
            if len(sources) == 1 and (typos := [error for key, error in refused.items() if key not in operands]):
                raise typos[0] from None  # a misspelt name is the cause of the size that is then missing
            raise
        left_over = refused if len(models) == 1 else {key: left_over[key] for key in left_over if key in refused}
    for key, error in left_over.items():
        if key not in operands:
            raise error
    return models


def load_each(
    *, dims: Dims | Texts | None, shapes: Shapes | Texts | None, bounds: Shapes | Texts | None
) -> Callable[[Any, str], Model]:
    """Loads a path under a name, with those of the sizes that it has a use for."""
    formulas = dims_of(dims)
    sizes = Sizes(_worked_out(formulas), shapes_of("shapes", shapes), shapes_of("bounds", bounds))
    return lambda path, name: replace(_read(source_of(path, name), sizes, {}), formulas=formulas)


def dims_of(value: Dims | Texts | None) -> dict[str, int | str]:
    return read_option("dims", by_name(length), value or {})


def shapes_of(option: str, value: Shapes | Texts | None) -> dict[str, tuple[int, ...]]:
    return read_option(option, by_name(shape), value or {})


def _read(source: Source, sizes: Sizes, refused: dict[tuple[str, str], UnusedSizeError]) -> Model:
    """The model, with the sizes that it has no use for left out and noted in `refused`."""
    with about(source.name):
        source, kind = table.identify(source)
    while True:
        try:
            with about(source.name):
                model = Model(source, kind, sizes=sizes, **table.read(source, kind, sizes)._asdict())
                return runtime_for(model).as_loaded()
        except UnusedSizeError as error:
            entries = getattr(sizes, error.option)
            unused = entries.keys() if error.name is None else entries.keys() & {error.name}
            if not unused:
                raise
            refused |= {(error.option, name): error for name in unused}
            rest: Any = {name: value for name, value in entries.items() if name not in unused}
            sizes = replace(sizes, **{error.option: rest})


def _operands(value: int | str, dims: Dims) -> tuple[str, ...]:
    if not isinstance(value, str):
        return ()
    return (value.strip(),) if value.strip() in dims else names_in(value) or ()


def _worked_out(dims: Dims) -> dict[str, int]:
    try:
        order = list(TopologicalSorter({name: _operands(value, dims) for name, value in dims.items()}).static_order())
    except CycleError as error:
        raise InputError(f"{error.args[1][0]} depends on itself: {' -> '.join(error.args[1])}", option="dims") from None
    lengths: dict[str, int] = {}
    for name in filter(dims.__contains__, order):
        value = dims[name]
        try:
            (lengths[name],) = shape([evaluate(value, lengths) if isinstance(value, str) else value])
        except InputError as error:
            raise InputError(f"{name}: {error}", option="dims") from None
    return {name: lengths[name] for name in dims}
