"""What differs between two plans of one model."""

import pandas as pd

from engine import Plan
from engine.facade import UNSET, offsets_of


def moved_table(first: Plan, second: Plan) -> pd.DataFrame:
    """A row per buffer whose address differs, the largest first. `shift` is empty where the space differs too.

    Buffers are matched by id, which names their first tensor. One that only one plan has gets no address in the other.
    """
    both = _addresses(first).merge(_addresses(second), on="id", how="outer", suffixes=("_a", "_b"))
    same_space = both["space_a"] == both["space_b"]
    both["shift"] = (both["offset_b"] - both["offset_a"]).where(same_space)
    both["size"] = both["size_a"].fillna(both["size_b"])
    moved = both[(both["shift"] != 0).fillna(True)].sort_values("size", ascending=False, kind="stable")
    return moved[["id", "size", "space_a", "offset_a", "space_b", "offset_b", "shift"]].reset_index(drop=True)


def _addresses(plan: Plan) -> pd.DataFrame:
    frames = [
        pd.DataFrame(
            {
                "id": pd.array(list(placed.space.problem.ids), dtype="str"),
                "space": name,
                "size": pd.array(placed.space.problem.size, dtype="Int64"),
                "offset": pd.arrays.IntegerArray(placed.offsets, offsets_of(placed) == UNSET),
            }
        )
        for name, placed in plan.spaces.items()
    ]
    return pd.concat(frames, ignore_index=True)
