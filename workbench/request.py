"""A request for a plan as a URL's query, and back. An option's key is its name in `Options`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from engine.errors import InputError
from engine.model import Sizes
from engine.options import Options
from engine.units import parse_size
from workbench.state import Query

SIZE_PREFIXES = ("dim.", "shape.", "bound.")


def _whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 19:
        raise InputError(f"{text!r} is not a whole number of at most 19 digits")
    return int(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None


def _shape(text: str) -> tuple[int, ...]:
    try:
        return () if text == "scalar" else tuple(_whole_number(length.strip()) for length in re.split("[xX,]", text))
    except InputError:
        raise InputError(f"{text!r} is not a shape; write one such as 1x3x224x224") from None


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())


def _pools(text: str) -> dict[str, int | None]:
    pairs = (line.partition("=") for line in _lines(text))
    return {name.strip(): parse_size(size) if equals else None for name, equals, size in pairs}


def _pins(text: str) -> dict[str, int | str]:
    pins: dict[str, int | str] = {}
    for line in _lines(text):
        tensor, _, place = (part.strip() for part in line.rpartition("="))
        if not tensor or not place:
            raise InputError(f"{line!r} is neither TENSOR=OFFSET nor TENSOR=POOL")
        pins[tensor] = parse_size(place) if place[0].isdigit() else place
    return pins


def _pairs_text(pairs: Mapping[str, object]) -> str:
    return "\n".join(name if value is None else f"{name}={value}" for name, value in pairs.items())


@dataclass(frozen=True)
class Field:
    label: str
    read: Callable[[str], Any]
    write: Callable[[Any], str] = str


FIELDS = {
    "strategy": Field("Strategy", str),
    "capacity": Field("Budget", parse_size),
    "target": Field("Target", str),
    "align": Field("Alignment", parse_size),
    "arena_limit": Field("Arena limit", parse_size),
    "time_limit": Field("Time limit", _number),
    "effort": Field("Effort", _number),
    "seed": Field("Seed", _whole_number),
    "reorder": Field("Reorder nodes", bool, lambda on: "on"),
    "in_place": Field("In-place operators", bool, lambda on: "on"),
    "pools": Field("Pools", _pools, _pairs_text),
    "pins": Field("Pins", _pins, _pairs_text),
    "keep": Field("Keep", _lines, "\n".join),
    "external": Field("External", _lines, "\n".join),
}


def _read(label: str, read: Callable[[str], Any], text: str) -> Any:
    try:
        return read(text.strip())
    except InputError as error:
        raise InputError(f"{label}: {error}") from error


def read_options(query: Query) -> Options:
    """The options that a query gives. A variable store is a file, which the caller looks up."""
    given = {key: _read(field.label, field.read, query[key]) for key, field in FIELDS.items() if query.get(key)}
    return Options(**given)


def read_sizes(query: Query) -> Sizes:
    def named(prefix: str, read: Callable[[str], Any]) -> dict[str, Any]:
        texts = {key.removeprefix(prefix): text for key, text in query.items() if key.startswith(prefix) and text}
        return {name: _read(name, read, text) for name, text in sorted(texts.items())}

    return Sizes(dims=named("dim.", _whole_number), shapes=named("shape.", _shape), bounds=named("bound.", _shape))


def options_query(options: Options) -> dict[str, str]:
    """The keys of the options that differ from their defaults."""
    defaults = Options()
    changed = (key for key in FIELDS if getattr(options, key) != getattr(defaults, key))
    return {key: FIELDS[key].write(getattr(options, key)) for key in changed}


def sizes_query(sizes: Sizes) -> dict[str, str]:
    query = {f"dim.{name}": str(length) for name, length in sizes.dims.items()}
    for prefix, shapes in (("shape.", sizes.shapes), ("bound.", sizes.bounds)):
        query |= {prefix + name: "x".join(map(str, shape)) or "scalar" for name, shape in shapes.items()}
    return query
