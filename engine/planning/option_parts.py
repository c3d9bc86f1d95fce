"""The options, in the parts that the layers take. The runtime's part is `Setup`.

Each option is declared once, with its type, the reader of its text, and its default. A part is only ever a view of
`Options`, so it needs no methods of its own, which take time to generate.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from engine.base.errors import InputError
from engine.base.values import (
    by_name,
    byte_count,
    fraction,
    names,
    positive_number,
    switch,
    text,
    whole_number,
    words,
)
from engine.packing.own.formula import priority_text

BEST = "best"
MAX_ALIGNMENT = 2**30
INTEGER_IO_FORMAT = "tflite"  # of the models that take `integer_io`
ALL_KERNELS = "all"  # as a value of `kernels`, it makes `compare` give a plan for each library


def _alignment(value: Any) -> int:
    return whole_number(byte_count(value), 1, MAX_ALIGNMENT)


def _strategy(value: Any) -> str | Callable[[Any], Any]:
    return value if callable(value) else text(value).strip()


def _priorities(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(priority_text, names(value))))


def _operators(value: Any) -> tuple[str, ...]:
    """An empty text must not pass for "any"."""
    if names(value) and not words(value):
        raise InputError("must name an operator, or be none")
    return words(value)


def _pool_size(value: Any) -> int | None:
    return None if value is None else byte_count(value)


def _offset_or_pool(value: Any) -> int | str:
    return value if isinstance(value, str) and value[:1] not in "-0123456789" else byte_count(value)


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Search:
    """How offsets are looked for, and for how long."""

    strategy: Annotated[str | Callable[[Any], Any], _strategy] = BEST  # a name, a priority, or a function
    priority: Annotated[tuple[str, ...], _priorities] = ()  # rows for `compare`; one alone becomes the strategy
    time_limit: Annotated[float | None, positive_number] = None
    effort: Annotated[float, positive_number] = 1.0
    seed: Annotated[int, whole_number] = 0


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Layout:
    """The rules that every plan of the model must keep."""

    target: str | None = None  # None follows the file
    align: Annotated[int | None, _alignment] = None
    arena_limit: Annotated[int | None, byte_count] = None  # None follows the target
    store: Annotated[Path | None, Path] = None  # a variable store that earlier graphs have filled
    # By output, the input that it is in the next run.
    state: Annotated[Mapping[str, str], by_name(text)] = field(default_factory=dict)
    replan: Annotated[bool, switch] = False  # the offsets of a buffer list or graph JSON are then no pins
    integer_io: Annotated[bool, switch] = False  # without the QUANTIZE at each input and the DEQUANTIZE at each output


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Budgets:
    """The user's limits on bytes."""

    ram: Annotated[int | None, byte_count] = None  # of all that the runtime needs
    space_capacities: Annotated[Mapping[str, int], by_name(byte_count)] = field(default_factory=dict)
    capacity: Annotated[int | None, byte_count] = None  # of space `main`; text with SPACE= adds to those above


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Shrinking:
    """What a rewrite of the model may cost."""

    extra_work: Annotated[float, fraction] = 0.1  # the arithmetic that it may add
    operators: Annotated[tuple[str, ...], _operators] = ()  # all that it may add; without any, each is allowed


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Levers:
    """What the planner may change besides the offsets, and what it must leave alone."""

    reorder: Annotated[bool, switch] = False
    in_place: Annotated[bool, switch] = False
    # By operator: view, elementwise, concat or none.
    in_place_ops: Annotated[Mapping[str, str], by_name(text)] = field(default_factory=dict)
    # From the fastest to the slowest, with their sizes; None is unlimited.
    pools: Annotated[Mapping[str, int | None], by_name(_pool_size, may_be_bare=True)] = field(default_factory=dict)
    keep: Annotated[tuple[str, ...], names] = ()
    pins: Annotated[Mapping[str, int | str], by_name(_offset_or_pool)] = field(default_factory=dict)
    external: Annotated[tuple[str, ...], names] = ()

    @property
    def leaves_choices(self) -> bool:
        """Whether there is more to choose than the offsets."""
        return bool(self.reorder or self.in_place or self.pools)
