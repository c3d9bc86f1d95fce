"""The blocks of the strategies binary and max: their size classes, their nesting and their tenants."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from engine.facade import UNSET, Blocks, Excerpt


class SizeClass(NamedTuple):
    size: int
    blocks: int
    tenants: int


class BlockUse(NamedTuple):
    number: int
    depth: int  # how many blocks it lies inside
    offset: int
    size: int
    size_class: int
    tenants: list[int]  # the buffers of the excerpt that use it, in turn


class BlockReport(NamedTuple):
    strategy: str
    choice: str  # why this strategy's plan is the one that was kept
    total: int
    nested: int
    classes: list[SizeClass]
    blocks: list[BlockUse]  # each before those inside it; by address, or by size if not all are listed


def block_report(excerpt: Excerpt, most_listed: int) -> BlockReport | None:
    """None for a strategy without blocks."""
    blocks = excerpt.space.blocks
    if blocks is None:
        return None
    buffers = np.flatnonzero((blocks.of_buffer != UNSET) & excerpt.passes[: len(blocks.of_buffer)])
    buffers = buffers[np.argsort(excerpt.space.lower[buffers], kind="stable")]
    owners = blocks.of_buffer[buffers]
    sizes, counts = (values[:most_listed].tolist() for values in np.unique(blocks.size_class, return_counts=True))
    classes = [
        SizeClass(size, count, int(np.count_nonzero(blocks.size_class[owners] == size)))
        for size, count in zip(sizes, counts, strict=True)
    ]

    def described(number: int, depth: int) -> BlockUse:
        offset, size, size_class = (int(column[number]) for column in (blocks.offset, blocks.size, blocks.size_class))
        return BlockUse(number, depth, offset, size, size_class, buffers[owners == number].tolist())

    listed = [described(*entry) for entry in islice(_nesting(blocks, most_listed), most_listed)]
    nested = int(np.count_nonzero(blocks.parent != UNSET))
    return BlockReport(blocks.strategy, _choice(blocks), len(blocks.size), nested, classes, listed)


def _choice(blocks: Blocks) -> str:
    rivals = {name: cursor for name, cursor in blocks.cursors.items() if name != blocks.strategy}
    if not rivals:
        classes = "one class, the largest size" if blocks.strategy == "max" else "classes by powers of two"
        return f"{blocks.strategy} uses {classes}. A buffer may take a freed block only of its own class."
    (rival, theirs), ours = rivals.popitem(), blocks.cursors[blocks.strategy]
    if ours == theirs:
        return f"priority chose {blocks.strategy}: both need {ours:,} bytes, and binary wins a tie."
    return f"priority chose {blocks.strategy}: its blocks end at {ours:,} bytes, and those of {rival} at {theirs:,}."


def _nesting(blocks: Blocks, most_listed: int) -> Iterator[tuple[int, int]]:
    children = defaultdict(list)
    order = np.argsort(blocks.offset if len(blocks.size) <= most_listed else -blocks.size, kind="stable")
    for block in reversed(order.tolist()):
        children[int(blocks.parent[block])].append(block)
    waiting = [(block, 0) for block in children[UNSET]]
    while waiting:
        block, depth = waiting.pop()
        yield block, depth
        waiting += [(child, depth + 1) for child in children[block]]
