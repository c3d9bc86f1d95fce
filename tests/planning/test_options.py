from pathlib import Path

import numpy as np
import pytest

from memplan import InputError, Options


def test_lists_and_strings_stand_for_tuples_paths_and_sizes():
    loose = Options(keep=["a", "b"], external="inputs", store="s.json", ram="1KiB", pins=[("a", np.int64(64))])
    assert loose == Options(keep=("a", "b"), external=("inputs",), store=Path("s.json"), ram=1024, pins={"a": 64})
    assert Options(pools=[("sram", "1K"), "dram"]).pools == {"sram": 1024, "dram": None}
    assert Options(operator_bytes={"A": 8, "B": [1, "2"]}).operator_bytes == {"A": (8, 0), "B": (1, 2)}
    assert Options(capacity=1.5 * 1024).capacity == 1536


def test_a_later_change_to_an_argument_does_not_reach_the_options():
    pins = {"a": 0}
    options = Options(pins=pins)
    pins["a"] = -1
    assert options.pins == {"a": 0}


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("ram", -1),
        ("ram", "lots"),
        ("ram", [1]),
        ("align", 0),
        ("effort", "hard"),
        ("reorder", "false"),
        ("capacity", "p2p=much"),
        ("extra_work", "5"),
        ("effort", None),
        ("time_limit", float("nan")),
        ("extra_work", -0.1),
        ("seed", 1.5),
        ("keep", [1]),
        ("state", {"out": 1}),
        ("pools", {"sram": -1}),
        ("operator_bytes", {"A": (1, 2, 3)}),
        ("store", 3),
    ],
)
def test_a_bad_value_names_its_option(option, value):
    with pytest.raises(InputError, match=f"^`{option}` "):
        Options(**{option: value})
