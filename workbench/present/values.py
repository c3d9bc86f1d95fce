"""From the text of options to their values."""

import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from engine import InputError, Options
from engine.facade import MAIN, parse_percentage, parse_size
from workbench.present.flags import flag_of

T = TypeVar("T")

ALL_KERNELS = "all"


def size(text: str) -> int:
    try:
        return parse_size(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text.strip()):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def length(text: str) -> int | str:
    """A dimension's value. The engine works out arithmetic, once it has the other dimensions."""
    return text if re.search(r"[^\W\d]|\d\s*[-+*/%]", text) else count(text)


def fraction(text: str) -> float:
    try:
        return float(parse_percentage(f"{text}%" if text == "0" else text))
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def space_budget(text: str) -> tuple[str, int]:
    space, _, amount = text.rpartition("=")
    return space or MAIN, size(amount)


def operator_bytes(text: str) -> tuple[int, int]:
    persistent, _, scratch = text.partition("+")
    return size(persistent), size(scratch or "0")


def port(text: str) -> int:
    if count(text) > 65535:
        raise ArgumentTypeError(f"{text} is not a port, which is at most 65535")
    return int(text)


def shape(text: str) -> tuple[int, ...]:
    return tuple(map(count, re.split("[xX,]", text))) if text else ()


def offset_or_pool(text: str) -> int | str:
    return size(text) if text[:1] in "-0123456789" else text


def named(convert: Callable[[str], T], *, optional: bool = False) -> Callable[[str], tuple[str, T | None]]:
    """For NAME=VALUE. The name may itself hold an equals sign."""

    def parse(text: str) -> tuple[str, T | None]:
        name, equals, value = text.rpartition("=")
        if text and not equals and optional:
            return text, None
        if not name:
            raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
        return name, convert(value)

    return parse


def by_name(option: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if entries.setdefault(name, value) != value:
            raise InputError(f"{option} {name} is given twice, with different values")
    return entries


def sizes_of(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `load`."""
    return {option: by_name(flag_of(option), getattr(arguments, option)) for option in ("dims", "shapes", "bounds")}


def options_of(arguments: Namespace) -> Options:
    given = {field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments}
    for option in ("pools", "pins", "in_place_ops", "state", "operator_bytes"):
        given[option] = by_name(flag_of(option), given[option])
    given["space_capacities"] = dict(given["capacity"])
    given["capacity"] = given["space_capacities"].pop(MAIN, None)
    if given["kernels"] == ALL_KERNELS:
        if arguments.command_name not in ("plan", "compare"):
            raise InputError(f"{ALL_KERNELS} works with plan and compare; here, name one library", option="kernels")
        given["kernels"] = None
    return Options(**given)


def caller_buffer(text: str) -> tuple[int, int]:
    address, colon, amount = text.partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not of the form ADDRESS:SIZE")
    return size(address), size(amount)
