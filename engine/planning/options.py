"""Everything that a user can ask of the planner."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from engine.base.errors import InputError, Remedy
from engine.base.limits import MAX_BYTES
from engine.base.units import parse_size
from engine.runtimes.runtime import Setup

MAX_ALIGNMENT = 2**30
_POOL_NAME = re.compile(r"[^\W\d][\w.-]*")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's planning options, under the same names.

    The types are those of the attributes. As arguments, a size may be text such as "256KiB", a path a string, a
    mapping a list of pairs, and a tuple of names a list or one name.
    """

    strategy: str = "best"
    target: str | None = None  # None follows the file
    align: int | None = None
    time_limit: float | None = None
    effort: float = 1.0
    seed: int = 0
    store: Path | None = None  # a variable store that earlier graphs have filled
    state: Mapping[str, str] = field(default_factory=dict)  # output -> the input that it is in the next run

    capacity: int | None = None  # the budget of space `main`
    space_capacities: Mapping[str, int] = field(default_factory=dict)  # the budgets of other spaces
    ram: int | None = None  # the budget of all that the runtime needs
    arena_limit: int | None = None  # None follows the target
    extra_work: float = 0.1  # the arithmetic that shrinking may add, as a fraction

    runtime: str | None = None  # None follows the file
    kernels: str | None = None  # the runtime's kernel library; None is its default
    release: str | None = None  # of that library; None is the newest, and a fit must then hold for each that is known
    accept: tuple[str, ...] = ()  # the provisos of kernels that the firmware meets
    session: tuple[str, ...] = ()  # the runtime's settings that differ from its defaults
    measure: bool = False  # run the model in a fresh process, and judge by what that took
    operator_bytes: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # operator -> persistent, scratch
    measured_ram: int | None = None  # what the file, as it is, needed on the user's own board

    reorder: bool = False
    in_place: bool = False
    in_place_ops: Mapping[str, str] = field(default_factory=dict)  # operator -> view, elementwise, concat or none
    pools: Mapping[str, int | None] = field(default_factory=dict)  # from fastest to slowest; None is unlimited
    keep: tuple[str, ...] = ()
    pins: Mapping[str, int | str] = field(default_factory=dict)  # tensor -> offset or pool
    external: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for option, convert in _CONVERSIONS.items():
            value = getattr(self, option)
            if value is None and option in _OPTIONAL:
                continue
            try:
                object.__setattr__(self, option, convert(value))
            except InputError as error:
                error.option = option
                raise
            except (TypeError, ValueError) as error:
                raise InputError(f"cannot be {value!r}", option=option) from error
        self._require_consistent()

    @property
    def budget(self) -> int | None:
        """The most that the peak may be: the capacity, or all pools together if each has a size."""
        sizes = [size for size in self.pools.values() if size is not None]
        return sum(sizes) if sizes and len(sizes) == len(self.pools) else self.capacity

    @property
    def setup(self) -> Setup:
        return Setup(
            self.kernels, self.operator_bytes, self.measured_ram, self.release, self.measure, self.session, self.accept
        )

    @property
    def for_runtime_alone(self) -> "Options":
        """Only those that say which runtime is meant."""
        return Options(runtime=self.runtime, kernels=self.kernels, release=self.release, session=self.session)

    @property
    def has_budget(self) -> bool:
        budgets = self.capacity, self.ram, *self.space_capacities.values(), *self.pools.values()
        return any(budget is not None for budget in budgets)

    @property
    def changed(self) -> list[str]:
        """The names of the options that differ from their defaults. A pin to a pool counts as a use of pools."""
        names = [name for name, value in vars(self).items() if value != getattr(DEFAULTS, name)]
        pins_to_pool = any(isinstance(place, str) and place != "main" for place in self.pins.values())
        return names + ["pools"] * (pins_to_pool and not self.pools)

    def _require_consistent(self) -> None:
        if self.in_place_ops and not self.in_place:
            remedy = Remedy("in_place", "turns it on")
            raise InputError("has no effect while in-place use is off", option="in_place_ops", remedy=remedy)
        if self.pools and self.capacity is not None:
            raise InputError("is the budget of one arena; give each pool its size instead", option="capacity")
        for name in (*self.pools, *(place for place in self.pins.values() if isinstance(place, str))):
            if not _POOL_NAME.fullmatch(name) or (name != "main" and name.lower() == "main"):
                raise InputError(f"{name!r} cannot name a pool; use a letter, then letters, digits, '_', '-' or '.'")


def _whole(value: Any, least: int, most: int, subject: str = "") -> int:
    number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if not least <= number <= most:
        raise InputError(f"{subject} must be from {least} to {most:,}, not {number}".lstrip())
    return number


def _size(value: Any, subject: str = "") -> int:
    return _whole(parse_size(value) if isinstance(value, str) else value, 0, MAX_BYTES, subject)


def _amount(value: Any, *, may_be_zero: bool = False) -> Any:
    if not isinstance(value, Real):
        raise TypeError
    if not 0 <= float(value) < math.inf or not (value or may_be_zero):
        raise InputError(f"must be a number {'from 0 up' if may_be_zero else 'above 0'}, not {value}")
    return value


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(name, str) for name in names):
        raise TypeError
    return names


def _words(value: str | Iterable[str]) -> tuple[str, ...]:
    """Names that may also have commas between them."""
    return tuple(word for names in _names(value) for word in re.findall(r"[^,\s]+", names))


def _entries(value: Any) -> dict[str, Any]:
    entries = dict(value)
    _names(entries)
    return entries


def _texts(value: Any) -> dict[str, str]:
    entries = _entries(value)
    _names(entries.values())
    return entries


def _pools(value: Any) -> dict[str, int | None]:
    listed = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
    pools = _entries((entry, None) if isinstance(entry, str) else entry for entry in listed)
    return {name: None if size is None else _size(size, name) for name, size in pools.items()}


def _operator_bytes(value: Any) -> dict[str, tuple[int, int]]:
    """One number is the persistent bytes of an operator without scratch."""
    pairs = {op: own if isinstance(own, list | tuple) else (own, 0) for op, own in _entries(value).items()}
    return {op: (_size(persistent, op), _size(scratch, op)) for op, (persistent, scratch) in pairs.items()}


_CONVERSIONS: dict[str, Any] = {
    "align": lambda value: _whole(_size(value), 1, MAX_ALIGNMENT),
    "time_limit": _amount,
    "effort": _amount,
    "seed": lambda value: _whole(value, 0, 2**63 - 1),
    "store": Path,
    "state": _texts,
    "capacity": _size,
    "space_capacities": lambda value: {space: _size(size, space) for space, size in _entries(value).items()},
    "ram": _size,
    "arena_limit": _size,
    "extra_work": lambda value: _amount(value, may_be_zero=True),
    "operator_bytes": _operator_bytes,
    "measured_ram": _size,
    "in_place_ops": _texts,
    "pools": _pools,
    "session": _words,
    "accept": _words,
    "keep": _names,
    "pins": lambda value: {
        name: at if isinstance(at, str) else _size(at, name) for name, at in _entries(value).items()
    },
    "external": _names,
}
_OPTIONAL = {name for name in _CONVERSIONS if getattr(Options, name, ...) is None}

DEFAULTS = Options()
