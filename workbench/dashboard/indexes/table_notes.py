"""A column of notes, for the rows in which a name, a size and an offset would otherwise mislead."""

from collections.abc import Mapping, Sequence

import pandas as pd

from engine import Plan


def shared_buffer_notes(plan: Plan) -> dict[str, str]:
    """By id, which is only the name of the first tensor."""
    held = (names for placed in plan.spaces.values() for names in placed.space.tensors) if plan.program else ()
    return {names[0]: f"{len(names):,} tensors: {', '.join(names)}" for names in held if len(names) > 1}


def with_notes(table: pd.DataFrame, notes: Sequence[str], after: str) -> pd.DataFrame:
    if any(notes):
        table = table.copy(deep=False)
        table.insert(list(table).index(after) + 1, "note", pd.Series(notes, table.index, "str"))
    return table


def with_buffer_notes(buffers: pd.DataFrame, notes: Mapping[str, str]) -> pd.DataFrame:
    return with_notes(buffers, [notes.get(name, "") for name in buffers["id"]], "offset") if notes else buffers


def with_use_notes(plan: Plan, uses: pd.DataFrame, notes: Mapping[str, str]) -> pd.DataFrame:
    """A node that reads a slice has the slice's offset in its row, so the size counts from there too."""
    program = plan.program
    if program is None or not (notes or any(step.node.arrangement.input_offsets for step in program.steps)):
        return uses

    def skipped(role: str, tensor: str, offset: int) -> int:
        address = plan.address(tensor)
        if role != "input" or address is None or pd.isna(offset) or program.is_preset(tensor):
            return 0
        return offset - address.offset

    uses, said = _from_slice_on(uses, list(map(skipped, uses["role"], uses["tensor"], uses["offset"])))
    return with_notes(
        uses, [own or notes.get(name, "") for own, name in zip(said, uses["tensor"], strict=True)], "size"
    )


def with_entry_notes(addresses: pd.DataFrame) -> pd.DataFrame:
    """Likewise for the loader's table of addresses."""
    return with_notes(*_from_slice_on(addresses, addresses["relative_offset"].tolist()), "size")


def _from_slice_on(table: pd.DataFrame, starts: list[int]) -> tuple[pd.DataFrame, list[str]]:
    notes = [
        f"slice: from byte {start:,} of {size:,}" if start and pd.notna(size) else ""
        for start, size in zip(starts, table["size"], strict=True)
    ]
    return table.assign(size=table["size"] - starts) if any(notes) else table, notes
