"""Finding tensors, buffers and nodes by a part of their name, and tensors by an address that they hold."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from engine.facade import Area, Excerpt, Filter
from workbench.dashboard.indexes.plan_index import PlanIndex

_ADDRESS = re.compile(r"0x[0-9a-f]{1,15}|[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}")
_ADDED_BY_LABELS = re.compile(r" · .*|, .*| \+[0-9,]+( · .*)?$|(?<=…)#[0-9]+")
_LEFT_OUT = re.compile(r"…|\.\.\.| ")


class Match(NamedTuple):
    name: str
    space: str = ""  # empty for a node
    step: int | None = None  # of a node
    is_padding: bool = False  # the address lies in this tensor's buffer, but past the data


def search(
    index: PlanIndex,
    text: str,
    space: str = "",
    step: int | None = None,
    chosen: Filter = Filter(),  # noqa: B008
) -> list[Match]:
    """Names that equal the text, then the holders of that address, then names that contain the text.

    Holders must pass the filter. Those in `space` come first, and among them those alive at `step`, then those that
    start there.
    """
    wanted = text.strip().casefold()
    named, holders = _named(index, lambda known_as: wanted in known_as), []
    if _ADDRESS.fullmatch(wanted):
        address = int(wanted.replace(",", ""), 16 if "x" in wanted else 10)
        for name in sorted(index.space_names, key=lambda name: name != space):
            holders += _holders(index, index.explainer(name, *chosen).excerpt, address, step)
    else:
        named += _noted(index, lambda note: wanted in note)
        label = _ADDED_BY_LABELS.sub("", wanted)
        if not named and (parts := _LEFT_OUT.split(label)) != [wanted] and any(parts):  # as a chart shortens it
            wanted, matches = label, partial(_has_in_order, parts)
            named = _named(index, matches) + _noted(index, matches)
    equal = [match for match in named if match.name.casefold() == wanted]
    return list(dict.fromkeys([*equal, *holders, *named]))


def _has_in_order(parts: list[str], text: str) -> bool:
    place = 0
    for part in parts:
        if (place := text.find(part, place)) < 0:
            return False
        place += len(part)
    return True


def _named(index: PlanIndex, matches: Callable[[str], bool]) -> list[Match]:
    """By the name in the file, or by the one that the charts draw."""
    drawn, homes = index.drawn_names, index.plan.homes
    names = [name for name in homes if matches(name.casefold())]
    names += [name for name, text in drawn.items() if name in homes and matches(text.casefold())]
    found = [Match(name, homes[name].space) for name in dict.fromkeys(names)]
    for space in index.space_names if index.steps else ():
        found += [Match(name, space) for name in index.space(space).without_tensors if matches(name.casefold())]
    return found + [
        Match(node.name, step=number) for number, node in enumerate(index.steps) if matches(node.name.casefold())
    ]


def _noted(index: PlanIndex, matches: Callable[[str], bool]) -> list[Match]:
    """By what it is, such as a ring."""
    return [Match(name, index.plan.homes[name].space) for name, note in index.notes.items() if matches(note.casefold())]


def _holders(index: PlanIndex, excerpt: Excerpt, address: int, step: int | None) -> list[Match]:
    def rank(holder: tuple[Match, Area]) -> tuple[bool, bool, int]:
        area = holder[1]
        return step is None or not area.lower <= step < area.upper, area.start != address, area.lower

    return [match for match, _ in sorted(_holding(index, excerpt, address), key=rank)]


def _holding(index: PlanIndex, excerpt: Excerpt, address: int) -> Iterator[tuple[Match, Area]]:
    space, held = excerpt.space, excerpt.rectangles
    held = held.where((held.start <= address) & (address < held.stop))
    for buffer, *edges in zip(*(column.tolist() for column in held), strict=True):
        name = excerpt.name_of(buffer)
        if not index.steps:  # a buffer list has no tensors, and may be long
            yield Match(name, space.name), Area(*edges)
        elif address >= space.offset[buffer] + space.stored[buffer]:
            yield Match(name, space.name, is_padding=True), Area(*edges)
        elif len(space.tensors[buffer]) > 1:
            for tensor in excerpt.tensors_at(buffer, address):
                yield Match(tensor, space.name), index.area_of(tensor)
            if not space.tensors_at(buffer, address):
                yield Match(name, space.name, is_padding=True), Area(*edges)
        elif name not in index.rests:  # its input is listed, for all its life
            yield Match(name, space.name), index.area_of(name) if name in index.overwritten else Area(*edges)
