"""A request for a plan as a URL's query, and back. An option's key is its name in `Options`."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from engine import InputError, Options
from engine.facade import Sizes, parse_size
from workbench.dashboard.session.query import Query
from workbench.present import values

SIZE_PREFIXES = ("dim.", "shape.", "bound.")
BUDGETS = ("ram", "capacity", "space_capacities")  # they judge a plan, and do not shape it
_SCALAR = "scalar"  # the empty shape, since an empty value leaves the URL


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None


def _shape(text: str) -> tuple[int, ...]:
    return values.shape("" if text == _SCALAR else text)


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())


def pairs(convert: Callable[[str], Any], optional: bool = False) -> Callable[[str], dict[str, Any]]:
    """Reads a NAME=VALUE from each line."""
    read = values.named(convert, optional=optional)
    return lambda text: values.by_name("the name", [read(line) for line in _lines(text)])


def _pairs_text(entries: Mapping[str, object]) -> str:
    return "\n".join(name if value is None else f"{name}={value}" for name, value in entries.items())


@dataclass(frozen=True)
class Field:
    label: str
    read: Callable[[str], Any]
    write: Callable[[Any], str] = str


FIELDS = {
    "strategy": Field("Strategy", str),
    "ram": Field("Budget", parse_size),
    "capacity": Field("Budget for the tensors", parse_size),
    "space_capacities": Field("Budgets for spaces", pairs(values.size), _pairs_text),
    "runtime": Field("Runtime", str),
    "kernels": Field("Kernels", str),
    "release": Field("Release", str),
    "accept": Field("Accepted provisos", str, ",".join),
    "session": Field("Session options", str, ",".join),
    "measure": Field("Measure", bool, lambda on: "on"),
    "measured_ram": Field("Measured on your board", parse_size),
    "operator_bytes": Field(
        "Bytes of custom operators",
        pairs(values.operator_bytes),
        lambda entries: _pairs_text({op: "{}+{}".format(*sizes) for op, sizes in entries.items()}),
    ),
    "extra_work": Field("Extra work", values.fraction, lambda fraction: f"{fraction * 100:g}%"),
    "state": Field("State", pairs(str), _pairs_text),
    "target": Field("Target", str),
    "align": Field("Alignment", parse_size),
    "arena_limit": Field("Arena limit", parse_size),
    "time_limit": Field("Time limit", _number),
    "effort": Field("Effort", _number),
    "seed": Field("Seed", values.count),
    "reorder": Field("Reorder nodes", bool, lambda on: "on"),
    "in_place": Field("In-place operators", bool, lambda on: "on"),
    "in_place_ops": Field("More in-place operators", pairs(str), _pairs_text),
    "pools": Field("Pools", pairs(values.size, optional=True), _pairs_text),
    "pins": Field("Pins", pairs(values.offset_or_pool), _pairs_text),
    "keep": Field("Keep", _lines, "\n".join),
    "external": Field("External", _lines, "\n".join),
}


def read_field(label: str, read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text.strip())
    except (InputError, ArgumentTypeError) as error:
        raise InputError(f"{label}: {error}") from error


def _read_fields(query: Query, keys: Iterable[str]) -> dict[str, Any]:
    return {key: read_field(FIELDS[key].label, FIELDS[key].read, query[key]) for key in keys if query.get(key)}


def read_options(query: Query) -> Options:
    """The options that a query gives. A variable store is a file, which the caller looks up."""
    return Options(**_read_fields(query, FIELDS))


def read_budgets(query: Query) -> dict[str, Any]:
    return _read_fields(query, BUDGETS)


def budgets_in(options: Options) -> dict[str, Any]:
    return {key: getattr(options, key) for key in BUDGETS if key in options.changed}


def read_sizes(query: Query) -> Sizes:
    def named(prefix: str, read: Callable[[str], Any]) -> dict[str, Any]:
        texts = {key.removeprefix(prefix): text for key, text in query.items() if key.startswith(prefix) and text}
        return {name: read_field(name, read, text) for name, text in sorted(texts.items())}

    return Sizes(dims=named("dim.", values.length), shapes=named("shape.", _shape), bounds=named("bound.", _shape))


def options_query(options: Options) -> dict[str, str]:
    """The keys of the options that differ from their defaults."""
    return {key: FIELDS[key].write(getattr(options, key)) for key in options.changed if key in FIELDS}


def sizes_query(sizes: Sizes) -> dict[str, str]:
    query = {f"dim.{name}": str(length) for name, length in sizes.dims.items()}
    for prefix, shapes in (("shape.", sizes.shapes), ("bound.", sizes.bounds)):
        query |= {prefix + name: "x".join(map(str, shape)) or _SCALAR for name, shape in shapes.items()}
    return query
