import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.generate import network, scattered, tiling
from engine.base.errors import InputError, UnsafePlanError
from engine.packing.pack import Packed, pack
from engine.packing.sequences.arguments import BufferLists
from engine.packing.sequences.overlap import first_fault
from tests.packing.oracle import assert_safe, can_fit
from tests.packing.problems import above_its_bound, changed, random_problem
from tests.packing.solving import peak


def packed(problem, **asked):
    result = pack(problem.lower, problem.upper, problem.size, problem.alignment, **asked)
    assert_safe(problem, np.array(result.offsets))
    assert result.peak == problem.peak(np.array(result.offsets, dtype=np.int64))
    return result


def test_freed_bytes_are_reused():
    result = pack([0, 1, 2], [2, 3, 4], [100, 30, 100], alignment=16)
    assert result == Packed(offsets=[32, 0, 32], peak=132, lower_bound=132)
    assert result.optimal


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, pd.Series, np.uint8, np.float64])
def test_any_sequence_will_do(kind):
    result = pack(kind([0, 1]), kind([2, 3]), kind([8, 4]), kind([1, 16]))
    assert (result.offsets, result.peak) == ([4, 0], 12)
    assert {type(number) for number in (*result.offsets, result.peak, result.lower_bound)} == {int}


def test_nothing_to_place():
    assert pack([], [], []) == Packed([], 0, 0)
    assert pack([-5, 0], [1, 1], [0, 0], np.int32(8)) == Packed([0, 0], 0, 0)


def test_small_lists_are_solved_and_the_proofs_hold():
    for seed in range(60):
        problem = random_problem(seed, count=2 + seed % 6, largest=3, features=["alignment", "zeros"])
        result = packed(problem)
        assert result.optimal
        assert result.peak == 0 or not can_fit(problem, result.peak - 1)
    assert packed(above_its_bound())[1:] == (6, 6)


def test_it_is_never_worse_than_greedy():
    for seed in range(60):
        problem = random_problem(seed, count=40, largest=5000, features=["alignment", "zeros"])
        assert packed(problem).peak <= peak("greedy", problem)


@pytest.mark.parametrize("make", [network, scattered])
@pytest.mark.parametrize("count", [200, 1100])
def test_ordinary_lists_end_within_one_percent_and_the_bound_holds(make, count):
    for seed in range(4 if count == 200 else 1):
        problem = changed(make(seed, count), alignment=[16] * count)
        result = packed(problem)
        assert result.lower_bound <= peak("best", problem, effort=0.02)
        assert result.peak <= 1.01 * result.lower_bound
        assert result == packed(problem)


def test_a_capacity_an_effort_or_a_time_limit_searches_on():
    problem = next(each for each in (scattered(seed, 100) for seed in range(50)) if not packed(each).optimal)
    usual = packed(problem)
    for wish in ({"effort": 1}, {"time_limit": 60}, {"capacity": usual.lower_bound}):
        assert packed(problem, **wish).optimal
    hard = tiling(0, 600)
    assert packed(hard, time_limit=1e-9).peak <= peak("greedy", hard)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"upper": [2]}, "upper has 1 entries and lower has 2"),
        ({"alignment": [1, 2, 4]}, "alignment has 3 entries"),
        ({"upper": [2, 1]}, r"upper\[1\] is 1, which is not above lower\[1\]"),
        ({"size": [4, -1]}, r"size\[1\] must be at least 0"),
        ({"size": [4, 1.5]}, r"size\[1\] must be a whole number, not 1.5"),
        ({"size": np.array([4, np.nan])}, r"size\[1\] must be a whole number, not nan"),
        ({"size": [None, 4]}, r"size\[0\] must be a whole number"),
        ({"size": [True, 4]}, r"size\[0\] must be a whole number"),
        ({"size": np.ones((2, 2), int)}, r"size\[0\] must be a whole number"),
        ({"size": [4, 10**5000]}, r"size\[1\] is beyond"),
        ({"size": [2**62, 2**62]}, "beyond 64-bit addresses"),
        ({"size": 4}, "size must be a sequence"),
        ({"lower": "01"}, "lower must be a sequence"),
        ({"lower": {0, 1}}, "lower must be a sequence"),
        ({"alignment": 0}, "alignment must be at least 1"),
        ({"capacity": -1}, "capacity must be at least 0"),
        ({"time_limit": float("nan")}, "time_limit must be a finite number above 0"),
        ({"effort": 0}, "effort must be"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        pack(**{"lower": [0, 1], "upper": [2, 3], "size": [4, 4]} | change)


def test_the_check_agrees_with_the_slow_one():
    rng, verdicts = random.Random(0), set()
    for seed in range(300):
        problem = random_problem(seed, count=4, features=["alignment", "zeros"][: seed % 3])
        offsets = [rng.randrange(-1, 30) for _ in range(4)]
        columns = (problem.lower, problem.upper, problem.size, problem.alignment)
        fault = first_fault(BufferLists(*(column.tolist() for column in columns)), offsets)
        verdicts.add(fault is None)
        if fault:
            with pytest.raises(AssertionError):
                assert_safe(problem, np.array(offsets))
        else:
            assert_safe(problem, np.array(offsets))
    assert verdicts == {True, False}


def test_unsafe_offsets_are_withheld(monkeypatch):
    monkeypatch.setattr("engine.packing.pack.ShortList.best_offsets", lambda *_: [0, 0])
    with pytest.raises(UnsafePlanError, match="buffers 0 and 1 share bytes at step 1"):
        pack([0, 1], [2, 3], [4, 4])


def test_an_easy_list_does_not_import_numpy():
    code = "import sys, memplan; memplan.pack([0, 1], [2, 3], [4, 4]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
