"""The pieces of text for a terminal, and printing them."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

from engine import InputError
from engine.facade import format_size

Fact = tuple[str, str]  # a label, and what stands beside it


def show(arguments: Namespace, data: Any, text: str) -> None:
    """The result, as JSON if that was asked for."""
    output(json.dumps(data, indent=2) if arguments.json else printable(text))


def output(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"standard output cannot be written: {error.strerror}") from error


def printable(text: str) -> str:
    """Names from a file must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def columns(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. Columns of numbers are set to the right."""
    cells = [["" if cell is None else f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [all(cell.lstrip("-+")[:1] in "0123456789" for cell in column[1:]) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )


def size_text(size: int) -> str:
    return f"{size:,} B" + (f" ({format_size(size)})" if size >= 1024 else "")


def facts_text(title: str, facts: Iterable[Fact]) -> str:
    return "\n".join([title, *(f"  {label:<12} {text}" for label, text in facts)])
