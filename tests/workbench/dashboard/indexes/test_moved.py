import pandas as pd

from tests.graphs import planned, with_offsets
from tests.workbench.examples import RESIDUAL
from workbench.dashboard.indexes.moved import moved_table


def test_only_moved_buffers_are_listed_largest_first_and_exactly():
    plan = planned(RESIDUAL, "naive")
    offsets = plan.spaces["main"].offsets.copy()
    offsets[plan.homes["y"].buffer] -= 64
    offsets[plan.homes["wide"].buffer] += 2**60 + 1
    moved = moved_table(plan, with_offsets(plan, "main", offsets))
    assert moved[["id", "shift"]].values.tolist() == [["wide", 2**60 + 1], ["y", -64]]
    assert moved_table(plan, plan).empty


def test_a_buffer_in_another_space_has_no_shift():
    elsewhere = RESIDUAL | {"tensors": RESIDUAL["tensors"] | {"wide": {"size": 8192, "space": "p2p"}}}
    row = moved_table(planned(RESIDUAL), planned(elsewhere)).iloc[0]
    assert (row["id"], row["space_a"], row["space_b"]) == ("wide", "main", "p2p")
    assert pd.isna(row["shift"])
