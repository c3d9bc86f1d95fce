"""Finding tensors and nodes by a part of their name, and buffers by an address that they hold."""

import re
from typing import NamedTuple

import numpy as np

from engine.facade import SpaceIndex
from workbench.dashboard.indexes.plan_index import PlanIndex

_ADDRESS = re.compile(r"0x[0-9a-f]{1,15}|[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}")


class Match(NamedTuple):
    name: str
    space: str = ""  # empty for a node
    step: int | None = None  # of a node


def search(index: PlanIndex, text: str, space: str = "", step: int | None = None) -> list[Match]:
    """Names that equal the text, then the holders of that address, then names that contain the text.

    Of the holders, those in `space` come first, and among them the one alive at `step`, then those that start there.
    """
    wanted = text.strip().casefold()
    known_as = ((name, home, f"{name} {index.piece_names.get(name, '')}") for name, home in index.plan.homes.items())
    named = [Match(name, home.space) for name, home, names in known_as if wanted in names.casefold()]
    named += [
        Match(node.name, step=number) for number, node in enumerate(index.steps) if wanted in node.name.casefold()
    ]
    holders = []
    if _ADDRESS.fullmatch(wanted):
        address = int(wanted.replace(",", ""), 16 if "x" in wanted else 10)
        for name in sorted(index.space_names, key=lambda name: name != space):
            holders += _holders(index.space(name), address, step)
    equal = [match for match in named if match.name.casefold() == wanted]
    return list(dict.fromkeys([*equal, *holders, *named]))


def _holders(space: SpaceIndex, address: int, step: int | None) -> list[Match]:
    held = space.rectangles
    held = held.where((held.start <= address) & (address < held.stop))
    is_alive = np.zeros(len(held.buffer), dtype=bool) if step is None else (held.lower <= step) & (step < held.upper)
    order = np.lexsort((held.lower, space.offset[held.buffer] != address, ~is_alive))
    return [Match(space.ids[buffer], space.name) for buffer in held.buffer[order].tolist()]
