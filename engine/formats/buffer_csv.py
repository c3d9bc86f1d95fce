"""Buffer lists in MiniMalloc's CSV."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from engine.base import limits
from engine.base.arrays import UNSET, Gap, Ints
from engine.base.errors import InputError, UnusedSizeError
from engine.formats.sheet import Sheet
from engine.ir.model import BufferList, Reading, Sizes
from engine.ir.source import Source
from engine.ir.spaces import MAIN

HEADINGS = {name: name for name in ("id", "lower", "upper", "size", "alignment", "offset", "hint", "gaps", "space")} | {
    "buffer": "id",
    "buffer_id": "id",
    "begin": "lower",
    "start": "lower",
    "end": "upper",
}
_TOTALS = ("total", "totals", "grand total", "sum")
_GAP = re.compile(r"(-?[0-9]{1,19})-(-?[0-9]{1,19})(?:@([0-9]{1,19}):([0-9]{1,19}))?")

PLAN_OF_A_GRAPH = (
    "This is read as plain lives, without streams, batch labels or a graph's other rules. "
    "To verify a graph's plan, give the graph first: memplan check MODEL PLAN.csv."
)


def read(source: Source, sizes: Sizes) -> Reading:
    if sizes.first_given:
        raise UnusedSizeError("does not apply: a buffer list has no shapes", option=sizes.first_given)
    sheet = Sheet(source, HEADINGS, [("id", "lower", "upper", "size")], limits.MAX_BUFFERS)
    ids = sheet.columns["id"]
    if not ids:
        raise InputError(f"line {sheet.header_line}: no buffer follows the header")
    limits.require_at_most(len(ids), limits.MAX_BUFFERS, "buffers")
    inclusive = int(sheet.headings["upper"] == "end")
    lower = sheet.integers("lower", least=-limits.MAX_BYTES)
    upper = sheet.integers("upper", least=-limits.MAX_BYTES) + inclusive
    size = sheet.integers("size")
    sheet.require_unique("id", ids)
    if ids[-1].strip(" :").lower() in _TOTALS and len(ids) > 2 and size[-1] == sum(size[:-1].tolist()):
        raise sheet.refuse(len(ids) - 1, "id", "this row adds up the others; remove it, or rename it if it is a buffer")
    for row in np.flatnonzero(upper < lower)[:1]:
        life = f"from {lower[row]} to {upper[row] - inclusive}"
        raise sheet.refuse(row, "upper", f"the life of {ids[row]!r}, {life}, runs backward")
    gaps, notes = _all_gaps(sheet, inclusive, lower, upper, size)
    if empty := np.flatnonzero(upper == lower).tolist():
        notes.append(_empty_lives_note(sheet, empty))
        # Every buffer has a life of at least one step, so an empty one is a step during which it holds nothing.
        gaps |= {row: (Gap(int(lower[row]), int(lower[row]) + 1),) for row in empty}
        upper[empty] += 1
    buffers = BufferList(
        ids=ids,
        lower=lower,
        upper=upper,
        size=size,
        alignment=sheet.integers("alignment", blank=1, least=1),
        offset=sheet.integers("offset", blank=UNSET),
        hint=np.maximum(
            sheet.integers("hint", blank=UNSET, least=-limits.MAX_BYTES), UNSET
        ),  # any negative one is none
        space=[space_name(cell) or MAIN for cell in sheet.columns["space"]]
        if "space" in sheet.columns
        else [MAIN] * len(ids),
        gaps=gaps,
    )
    return Reading(buffers, notes=(*notes, *_ignored_columns(sheet)))


def _empty_lives_note(sheet: Sheet, rows: list[int]) -> str:
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    note = f"Line {sheet.lines[rows[0]]}{more}: the life is empty, so the buffer may lie on any other."
    if sheet.headings["upper"] == "end":
        return note
    return f"{note} If this list's lives include their last step, the plan is unsafe: rename 'upper' to 'end'."


def _ignored_columns(sheet: Sheet) -> Iterator[str]:
    """Further columns are welcome, but one that looks like a constraint must not be dropped without a word."""
    if {"producer", "stream", "batch"}.intersection(sheet.ignored):
        yield PLAN_OF_A_GRAPH
    absent = [name for name, column in HEADINGS.items() if column not in sheet.columns]
    for heading in sheet.ignored:
        from difflib import get_close_matches

        for meant in get_close_matches(heading, absent, n=1, cutoff=0.8):
            yield f"The column {heading!r} is ignored; did you mean {meant!r}?"


def space_name(cell: str) -> str:
    return MAIN if cell.strip().lower() == MAIN else cell.strip()


def _all_gaps(
    sheet: Sheet, inclusive: int, lower: Ints, upper: Ints, size: Ints
) -> tuple[dict[int, tuple[Gap, ...]], list[str]]:
    """The gaps by row, each cut to its buffer's life, and a note if any had to be cut."""
    gaps, cut_lines = {}, []
    for row, cell in enumerate(sheet.columns.get("gaps", ())):
        if cell.strip():
            listed = _gaps(sheet, row, inclusive, int(size[row]))
            cut = [
                gap._replace(lower=max(gap.lower, int(lower[row])), upper=min(gap.upper, int(upper[row])))
                for gap in listed
            ]
            if inside := tuple(gap for gap in cut if gap.lower < gap.upper):
                gaps[row] = inside
            if cut != listed:
                cut_lines.append(sheet.lines[row])
    more = f" and {len(cut_lines) - 1:,} more" if len(cut_lines) > 1 else ""
    return gaps, [
        f"Line {line}{more}: a gap reaches outside the life, where it means nothing." for line in cut_lines[:1]
    ]


def _gaps(sheet: Sheet, row: int, inclusive: int, size: int) -> list[Gap]:
    gaps = []
    for text in sheet.columns["gaps"][row].split():
        match = _GAP.fullmatch(text)
        if match is None:
            raise sheet.refuse(row, "gaps", f"{text!r} is neither LOWER-UPPER nor LOWER-UPPER@FROM:TO")
        gap = Gap(int(match[1]), int(match[2]) + inclusive, int(match[3] or 0), int(match[4] or 0))
        if gap.upper < gap.lower:
            raise sheet.refuse(row, "gaps", f"the gap {text!r} runs backward")
        if not gap.start <= gap.stop <= size:
            raise sheet.refuse(row, "gaps", f"the bytes of gap {text!r} run backward, or lie outside the buffer")
        if gap.lower < gap.upper:
            gaps.append(gap)
    gaps.sort()
    if any(first.upper > second.lower for first, second in pairwise(gaps)):
        raise sheet.refuse(row, "gaps", "two gaps overlap")
    return gaps
