"""Readers for the values of options. Each takes the text that a user types, or the same as a Python value.

They raise `InputError` where they can say what is wrong, and `TypeError` or `ValueError` for a value of another kind.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, TypeVar

from engine.base.errors import InputError
from engine.base.limits import MAX_BYTES
from engine.base.units import parse_percentage, parse_size

T = TypeVar("T")


def read_option(option: str, read: Callable[[Any], T], value: Any) -> T:
    """Whatever is wrong with the value is an `InputError` that names the option."""
    try:
        return read(value)
    except InputError as error:
        error.option = option
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot be {value!r}", option=option) from error


def switch(value: Any) -> bool:
    if isinstance(value, str):  # "false" would be true
        raise TypeError
    return bool(value)


def whole_number(value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(value, str):
        if not re.fullmatch(r"[0-9]{1,19}", value.strip()):
            raise InputError(f"{value!r} is not a whole number from {least} up")
        value = int(value)
    number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if not least <= number <= most:
        raise InputError(f"must be from {least} to {most:,}, not {number}")
    return number


def word(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def byte_count(value: Any) -> int:
    return whole_number(parse_size(value) if isinstance(value, str) else value, 0, MAX_BYTES)


def positive_number(value: Any) -> Any:
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            raise InputError(f"{value!r} is not a number") from None
    if not isinstance(value, Real):
        raise TypeError
    if not 0 < float(value) < math.inf:
        raise InputError(f"must be a number above 0, not {value}")
    return value


def fraction(value: Any) -> Any:
    """As text it is a percentage, since a bare 5 could mean either."""
    if isinstance(value, str):
        return float(parse_percentage("0%" if value == "0" else value))
    if not 0 <= value < math.inf:
        raise InputError(f"must be a number from 0 up, not {value}")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def names(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(text, value))


def words(value: str | Iterable[str]) -> tuple[str, ...]:
    """Names that may also have commas between them."""
    return tuple(word for each in names(value) for word in re.findall(r"[^,\s]+", each))


def named(value: Any, *, may_be_bare: bool = False) -> tuple[str, Any]:
    """From NAME=VALUE, or a pair. The name may itself hold an equals sign. A bare name has the value None."""
    if not isinstance(value, str):
        name, own = value
        return text(name), own
    name, equals, own = value.rpartition("=")
    if value and not equals and may_be_bare:
        return value, None
    if not name:
        raise InputError(f"{value!r} is not of the form NAME=VALUE")
    return name, own


def by_name(read: Callable[[Any], T], *, may_be_bare: bool = False) -> Callable[[Any], dict[str, T]]:
    """A reader for a mapping, for one NAME=VALUE, or for a list of such texts or of pairs."""

    def read_all(value: Any) -> dict[str, T]:
        entries: dict[str, T] = {}
        for entry in value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value:
            name, own = named(entry, may_be_bare=may_be_bare)
            try:
                own = read(own)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            if entries.setdefault(name, own) != own:
                raise InputError(f"{name} is given twice, with different values")
        return entries

    return read_all


def length(value: Any) -> int | str:
    """A dimension's value. Arithmetic stays text until the other dimensions are known."""
    if isinstance(value, str) and re.search(r"[^\W\d]|\(|\d\s*[-+*/%]", value):
        return value
    return shape([value])[0]


def shape(value: Any) -> tuple[int, ...]:
    """As text it has `x` or commas between its lengths."""
    if isinstance(value, str):
        value = re.split("[xX,]", value) if value else ()
    try:
        lengths = tuple(whole_number(each) if isinstance(each, str) else operator.index(each) for each in value)
    except TypeError:
        raise InputError(f"lengths are whole numbers, not {value!r}") from None
    for each in lengths:
        if not 0 <= each <= MAX_BYTES:
            raise InputError(f"a length must be from 0 to {MAX_BYTES:,}, not {each:,}")
    return lengths
