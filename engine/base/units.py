"""Byte counts as people write and read them."""

import re
from fractions import Fraction

from engine.base.errors import InputError
from engine.base.limits import MAX_BYTES

_BINARY = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_DECIMAL = {"kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
_FACTORS = {"": 1, "b": 1, "bytes": 1} | {unit.lower(): factor for unit, factor in (_BINARY | _DECIMAL).items()}
_FACTORS |= {unit[0].lower(): factor for unit, factor in _BINARY.items()}  # 256K, as linker scripts have it
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,_ ][0-9]{3})+(?![0-9,.])")
_SIZE = re.compile(r"0x(?P<hex>[0-9a-f]{1,30})|(?P<number>[0-9]{1,30}(\.[0-9]{1,30})?)\s*(?P<unit>[a-z]*)")


def align_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def parse_size(text: str) -> int:
    """Bytes from text such as `1,048,576`, `0x4000`, `256KiB`, `256K` or `1.5MB`."""
    plain = text.strip().lower()
    if grouped := _GROUPED.match(plain):
        rest = plain[grouped.end() :]
        if grouped[0].count(",") == 1 and _FACTORS.get(rest.strip(), 1) > 1:
            raise InputError(f"{text!r} is ambiguous: the comma may group thousands or start a fraction; leave it out")
        plain = re.sub("[^0-9]", "", grouped[0]) + rest
    match = _SIZE.fullmatch(plain)
    if not match or (match["unit"] or "") not in _FACTORS:
        raise InputError(f"{text!r} is not a size; write bytes, such as 1048576, or use a unit: 256KiB, 2MiB, 1.5MB")
    size = Fraction(int(match["hex"], 16)) if match["hex"] else Fraction(match["number"]) * _FACTORS[match["unit"]]
    if size.denominator != 1 and _FACTORS[match["unit"]] == 1:
        raise InputError(f"{text!r} is not a whole number of bytes")
    if size > MAX_BYTES:
        raise InputError(f"{text!r} exceeds the limit of {MAX_BYTES:,} bytes")
    return int(size)


def parse_percentage(text: str) -> Fraction:
    """1/20 from `5%`."""
    if not (match := re.fullmatch(r"([0-9]{1,9}(\.[0-9]{1,9})?)\s*%", text.strip())):
        raise InputError(f"{text!r} is not a percentage, such as 5% or 0.5%")
    return Fraction(match[1]) / 100


def format_size(size: int) -> str:
    """A rounded size for reading, such as `1.50 MiB`."""
    for unit, factor in reversed(_BINARY.items()):
        if abs(size) >= factor:
            return f"{size / factor:.2f} {unit}"
    return f"{size} B"


def exact_size(size: int) -> str:
    plain = f"{size:,} {'byte' if size == 1 else 'bytes'}"
    return plain if abs(size) < 1024 else f"{format_size(size)} ({plain})"
