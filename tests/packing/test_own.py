"""Priorities, conflicts and the public `Problem`, held against slow and plain versions."""

import math
import random
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from engine.base.errors import InputError, OverLimitError, StrategyError
from engine.packing import neighbours
from engine.packing.own.formula import priority_text
from engine.packing.own.problem import Problem
from engine.packing.problem import SearchLimits, plain_problem
from engine.packing.quick import first_fit
from engine.packing.table import load_strategy
from tests.packing.oracle import assert_safe, collide, held_together
from tests.packing.problems import changed, intervals, random_problem

PRIORITIES = {
    "size * life": lambda p, b: p.size[b] * p.life[b],
    "-size": lambda p, b: -p.size[b],
    "size / life": lambda p, b: p.size[b] / p.life[b],
    "conflicts * 100 + upper % 3 - lower // 2": lambda p, b: (
        len(p.conflicts[b]) * 100 + p.upper[b] % 3 - p.lower[b] // 2
    ),
    "7": lambda p, b: 7,
}


def offsets_by(strategy, problem):
    return load_strategy(strategy)(problem, SearchLimits()).offsets


def plain_first_fit(problem, order):
    """Tries one address after another."""
    offsets = {b: int(pin) for b, pin in enumerate(problem.pin) if pin >= 0}
    for buffer in order:
        if buffer not in offsets:
            members = np.flatnonzero(problem.group == problem.group[buffer]).tolist()
            for base in count(0, math.lcm(*problem.alignment[members].tolist())):
                tried = {b: base + int(problem.shift[b]) for b in members}
                pairs = ((b, other) for b in members for other in offsets)
                if not any(collide(held_together(problem, *pair), tried[pair[0]], offsets[pair[1]]) for pair in pairs):
                    break
            offsets |= tried
    return [offsets.get(b, int(problem.shift[b])) for b in range(len(problem))]


@pytest.mark.parametrize("seed", range(0, 300, 30))
def test_conflicts_are_exactly_those_that_the_oracle_finds(seed):
    for problem in (random_problem(each, 14) for each in range(seed, seed + 30)):
        buffers = range(len(problem))
        expected = [
            tuple(b for b in buffers if problem.group[a] != problem.group[b] and held_together(problem, a, b))
            for a in buffers
        ]
        assert list(Problem(problem).conflicts) == expected
        assert neighbours.count_conflicts(problem).tolist() == list(map(len, expected))


@pytest.mark.parametrize("text", PRIORITIES)
def test_a_priority_is_first_fit_in_its_order_and_nothing_else(text):
    for problem in (random_problem(seed, 12) for seed in range(120)):
        view = Problem(problem)
        sized = [b for b in range(len(view)) if view.size[b]]
        order = sorted(sized, key=lambda b: (-PRIORITIES[text](view, b), view.lower[b]))
        offsets = offsets_by(text, problem)
        assert_safe(problem, offsets)
        assert offsets.tolist() == plain_first_fit(problem, order)


def test_first_fit_takes_no_shortcut_on_a_long_list(monkeypatch):
    problem = random_problem(1, 1500, largest=1000, features=())
    monkeypatch.setattr(first_fit, "LEAST_PATIENCE", 1)
    by_tree = offsets_by("life", problem)
    monkeypatch.setattr(first_fit, "SPARSE", 10**6)
    assert offsets_by("life", problem).tolist() == by_tree.tolist()


def test_a_priority_stays_exact_beyond_64_bits():
    problem = intervals((0, 2, 2**40), (0, 3, 2**40))
    assert offsets_by("size * size * size + life", problem).tolist() == [2**40, 0]


def test_a_priority_without_a_value_names_the_buffer():
    with pytest.raises(InputError, match="'size / lower' divides by zero for buffer '1', which has size 8, lower 0"):
        offsets_by("size / lower", intervals((1, 2, 4), (0, 2, 8)))
    with pytest.raises(InputError, match="overflows"):
        offsets_by(" * ".join(["size / 1"] * 30), intervals((0, 1, 2**60)))
    assert offsets_by("life / size", intervals((0, 1, 0), (0, 1, 4))).tolist() == [0, 0]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "size ** 2",
        "size * 0.5",
        "abs(size)",
        "__import__('os')",
        "size.real",
        "size # */",
        "(size\n+ 1)",
        "\uff53ize",
    ],
)
def test_only_arithmetic_is_a_priority(text):
    with pytest.raises(InputError, match="is not arithmetic"):
        priority_text(text)


def test_a_misspelt_figure_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'conflicts'"):
        priority_text("size * conflict")


def test_any_order_keeps_every_rule():
    for problem in (random_problem(seed, 12) for seed in range(60)):
        order = random.Random(len(problem.gaps)).sample(range(len(problem)), len(problem))
        assert_safe(problem, offsets_by(lambda view, order=order: view.first_fit(order), problem))


def test_too_many_pairs_are_counted_but_not_listed():
    crowd = plain_problem([0] * 7000, [1] * 7000, [1] * 7000)
    assert set(neighbours.count_conflicts(crowd).tolist()) == {6999}
    with pytest.raises(OverLimitError, match="24,496,500 pairs"):
        neighbours.neighbours_of(crowd)


TWO = replace(intervals((0, 2, 4), (1, 3, 4)), ids=["a", "b"])


@pytest.mark.parametrize("answer", [[0, 4], (0.0, 4.0), np.array([0, 4]), {1: 4, 0: 0}, {"b": 4, "a": 0}, iter([0, 4])])
def test_offsets_may_come_in_any_usual_form(answer):
    assert offsets_by(lambda problem: answer, TWO).tolist() == [0, 4]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "returned None, and not an offset for each buffer"),
        ({0, 4}, "and not an offset for each buffer"),
        (np.zeros((2, 1)), "and not an offset for each buffer"),
        ([0], "returned 1 offsets for 2 buffers"),
        ([0, None], "gave buffer 'b' None, which is no whole number"),
        ({"a": 0, "c": 4}, "gave buffer 'b' None"),
        ([0, 4.5], "4.5, which is no whole number"),
        ([0, math.inf], "inf, which is no whole number"),
        ([0, "4"], "'4', which is no whole number"),
        ([-1, 4], "put buffer 'a' at -1, outside"),
        ([0, 2**63 - 2], "outside the addresses"),
    ],
)
def test_a_malformed_answer_is_the_strategys_fault(answer, cause):
    with pytest.raises(StrategyError, match=f"the strategy '<lambda>' .*{cause}"):
        offsets_by(lambda problem: answer, TWO)


def test_pins_and_groups_bind_a_function():
    with pytest.raises(StrategyError, match="put buffer 'b' at 4, but it is pinned to 8"):
        offsets_by(lambda problem: [0, 4], changed(TWO, pin=[-1, 8]))
    with pytest.raises(StrategyError, match="put buffer 'a' at 0, but another member of its group demands 4"):
        offsets_by(lambda problem: [0, 8], changed(TWO, group=[0, 0], shift=[0, 4]))


def test_an_exception_names_its_line():
    def careless(problem):
        return problem.first_fit([0])

    with pytest.raises(StrategyError, match=r"'careless' raised ValueError at line \d+ of test_own.py: the order must"):
        offsets_by(careless, TWO)


def test_whole_numbers_as_ids_are_never_guessed_at():
    assert offsets_by(lambda problem: {7: 4, 0: 0}, replace(TWO, ids=["7", "0"])).tolist() == [4, 0]
    swapped = replace(TWO, ids=["1", "0"])
    assert offsets_by(lambda problem: {"1": 4, "0": 0}, swapped).tolist() == [4, 0]
    with pytest.raises(StrategyError, match="numbers or their ids"):
        offsets_by(lambda problem: {1: 4, 0: 0}, swapped)
