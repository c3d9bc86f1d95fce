"""GraphEngine's block reuse: `binary`, `max` and `priority`.

A walk through the steps gives each buffer a block of its size class, reusing freed ones. Blocks are then nested inside
each other where their lives allow, and the rest are laid end to end. A rigid group counts as one tenant.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np

from engine.base.arrays import UNSET
from engine.base.units import align_up
from engine.packing.blocks.classes import binary_classes, class_sample
from engine.packing.blocks.nesting import nest
from engine.packing.blocks.walk import Block, Tenants, assign_blocks
from engine.packing.problem import LAST_TIER, Blocks, Problem, SearchLimits, Solution
from engine.packing.quick.naive import naive


def binary(problem: Problem, limits: SearchLimits) -> Solution:
    return _solve(problem, limits, "binary", binary_classes(class_sample(problem)))


def max_size(problem: Problem, limits: SearchLimits) -> Solution:
    return _solve(problem, limits, "max", tuple(class_sample(problem)[-1:]))


def priority(problem: Problem, limits: SearchLimits) -> Solution:
    """The one whose blocks end lower, not counting those of the last tier. `binary` wins a tie."""
    first, second = binary(problem, limits), max_size(problem, limits)
    if first.blocks is None or second.blocks is None:
        return first  # stopped early
    cursors = {**first.blocks.cursors, **second.blocks.cursors}
    winner, blocks = (second, second.blocks) if cursors["max"] < cursors["binary"] else (first, first.blocks)
    return replace(winner, blocks=replace(blocks, cursors=cursors))


def _solve(problem: Problem, limits: SearchLimits, name: str, classes: tuple[int, ...]) -> Solution:
    tenants = Tenants(problem)
    blocks = assign_blocks(tenants, classes, limits)
    if blocks is None:
        return naive(problem, limits)
    if len(classes) > 1:
        nest(blocks, tenants, limits)
    roots = sorted((block for block in blocks if block.parent is None), key=lambda block: (block.tier, block.label))
    arena = _Arena(tenants.pinned_ranges)
    cursor = arena.append([block for block in roots if block.tier < LAST_TIER], 0)
    arena.append([block for block in roots if block.tier >= LAST_TIER], cursor)

    base = np.maximum(tenants.pin, 0)
    block_of = np.full(len(base), UNSET, dtype=np.int64)
    for block in blocks:
        base[block.tenants] = block.offset
        block_of[block.tenants] = block.number
    record = Blocks(
        strategy=name,
        classes=classes,
        of_buffer=block_of[problem.group],
        size_class=np.array([block.size_class for block in blocks], dtype=np.int64),
        offset=np.array([block.offset for block in blocks], dtype=np.int64),
        size=np.array([block.final_size for block in blocks], dtype=np.int64),
        parent=np.array([block.parent.number if block.parent else UNSET for block in blocks], dtype=np.int64),
        cursors={name: max([cursor, *(stop for _, stop in tenants.pinned_ranges)])},
    )
    return Solution(base[problem.group] + problem.shift, blocks=record)


class _Arena:
    def __init__(self, pinned: list[tuple[int, int]]) -> None:
        self.pinned = sorted(pinned)
        self.reach = np.maximum.accumulate([stop for _, stop in self.pinned] or [0])

    def append(self, roots: list[Block], cursor: int) -> int:
        """Within each tier, common blocks come first, and every label's blocks start where those end."""
        for _, tier in groupby(roots, key=lambda block: block.tier):
            common = cursor
            for label, blocks in groupby(tier, key=lambda block: block.label):
                end = self._row(blocks, common)
                common = common if label else end
                cursor = max(cursor, end)
        return cursor

    def _row(self, blocks: Iterable[Block], cursor: int) -> int:
        for block in blocks:
            end = _place(block, cursor)
            index = int(np.searchsorted(self.reach, cursor, side="right")) if self.pinned else 0
            while index < len(self.pinned) and self.pinned[index][0] < end:
                if self.pinned[index][1] > block.offset:
                    end = _place(block, self.pinned[index][1])
                index += 1
            cursor = end
        return cursor


def _place(root: Block, cursor: int) -> int:
    """Put a block at the cursor, with its children side by side from its first byte; return where it ends."""
    pending = [(root, False)]
    while pending:
        block, is_filled = pending.pop()
        if is_filled:
            cursor = max(cursor, block.offset + block.size)
            block.final_size = cursor - block.offset
        else:
            block.offset = cursor = align_up(cursor, block.alignment)
            pending += [(block, True), *((child, False) for child in reversed(block.children))]
    return cursor
