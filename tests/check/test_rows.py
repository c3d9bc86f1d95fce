"""The replay of rows, on schedules that are written by hand."""

import random
from dataclasses import replace

import pytest

from engine.check.graph import check_program
from engine.ir.graph import Graph, Node, Tensor
from engine.ir.model import Address
from engine.ir.rows import Region, RowRead, RowWork
from engine.ir.target import Target
from engine.program.prepare import prepare

ROW, ROWS = 8, 6
WHOLE = ROW * ROWS


def window(tensor, taps=3, **rule):
    return RowRead(tensor, ROWS, ROW, window=taps, before=taps // 2, **rule)


def program(reads, order=None, rooms=None, scratch=()):
    """One region that makes t1, t2 ... from the input t0."""
    names = [f"t{index}" for index in range(len(reads) + 1)]
    tensors = {name: Tensor(size=(rooms or {}).get(name, ROWS) * ROW) for name in names}
    nodes = [
        Node(name=f"n{index}", inputs=(read.tensor,), outputs=(f"t{index}",), workspaces=scratch)
        for index, read in enumerate(reads, 1)
    ]
    graph = Graph(inputs=("t0",), outputs=(names[-1],), tensors=tensors, nodes=(Node(name="start"), *nodes))
    work = tuple(RowWork(name, ROWS, ROW, (read,)) for name, read in zip(names[1:], reads, strict=True))
    return replace(prepare(graph, Target("test", 1)), regions=(Region(1, work, bytes(order or [0] * ROWS)),))


def faults(subject, *offsets):
    addresses = {name: Address("", offset) for name, offset in zip(subject.values, offsets, strict=True)}
    return [(fault.rule, fault.tensors) for fault in check_program(subject, addresses)]


def test_an_output_must_stay_two_rows_below_the_input_of_a_window_of_three():
    subject = program([window("t0")])
    assert faults(subject, 2 * ROW, 0) == []
    assert faults(subject, 2 * ROW - 1, 0) == [("overlap", ("t0", "t1"))]
    assert faults(subject, 0, WHOLE) == []
    assert faults(subject, 0, WHOLE - 1) == [("overlap", ("t0", "t1"))]


def test_only_an_elementwise_step_may_write_exactly_on_its_input():
    assert faults(program([window("t0", 1, is_elementwise=True)]), 0, 0) == []
    assert faults(program([window("t0", 1, is_elementwise=True)]), 1, 0) == [("overlap", ("t0", "t1"))]
    assert faults(program([window("t0", 1)]), 0, 0) == [("overlap", ("t0", "t1"))]


PULLED = [0, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("order", "room", "found"),
    [
        (PULLED, 3, []),
        (PULLED, 2, [("rows", ("t1",))]),  # a row has left the ring
        ([0, 1] * ROWS, 3, [("rows", ("t1",))]),  # a row is not made yet
        ([0] * ROWS + [1] * ROWS, 3, [("rows", ("t1",))]),
        ([0] * ROWS + [1] * ROWS, ROWS, []),
        (PULLED[:-1], 3, [("rows", ())]),  # a turn is missing
    ],
)
def test_a_ring_must_hold_each_row_while_it_is_read(order, room, found):
    subject = program([window("t0"), window("t1")], order, {"t1": room})
    assert faults(subject, 0, 100, 200) == found


def test_scratch_shares_its_bytes_with_nothing_that_is_alive():
    subject = program([window("t0")], scratch=(4,))
    assert faults(subject, 0, 100, 200) == []
    assert {rule for rule, _ in faults(subject, 0, 100, WHOLE - 1)} == {"overlap"}
    assert {rule for rule, _ in faults(subject, 0, 100, 100)} == {"overlap"}


def test_offsets_far_apart_cost_no_memory():
    assert faults(program([window("t0")]), 2**60, 0) == []


def is_safe_byte_by_byte(subject, offsets):
    """The plain way: every byte has a tag, and every turn looks at all that it reads, before and after it writes."""
    (region,) = subject.regions
    start = dict(zip(subject.values, offsets, strict=True))

    def places(tensor, row):
        return [
            (start[tensor] + (row * ROW + at) % subject.values[tensor].size, (tensor, row, at)) for at in range(ROW)
        ]

    memory = dict(each for row in range(ROWS) for each in places("t0", row))
    turns = [0] * len(region.work)
    for position in region.order:
        work, turn = region.work[position], turns[position]
        turns[position] += 1
        (read,) = work.reads
        rows = [j for j in range(ROWS) if 0 <= j * read.spread - (turn * read.stride - read.before) < read.window]
        needed = [each for row in rows for each in places(read.tensor, row)]
        was_there = all(memory.get(at) == tag for at, tag in needed)
        memory.update(places(work.output, turn))
        if not (was_there and all(memory.get(at) == tag for at, tag in needed)):
            return False
    return all(memory.get(at) == tag for row in range(ROWS) for at, tag in places("t2", row))


def test_the_replay_agrees_with_one_that_tags_every_byte():
    rng, verdicts = random.Random(0), []
    for _ in range(600):
        rules = [(rng.randint(1, 2), rng.randint(1, 4), rng.randint(-1, 2), rng.randint(1, 2)) for _ in range(2)]
        reads = [RowRead(f"t{index}", ROWS, ROW, *rule) for index, rule in enumerate(rules)]
        lead = rng.randint(1, ROWS)
        order = [0] * lead + [1, 0] * (ROWS - lead) + [1] * lead
        subject = program(reads, order, {"t1": rng.randint(2, ROWS)})
        offsets = [rng.randrange(0, 4 * WHOLE, 4) for _ in range(3)]
        verdicts.append(not faults(subject, *offsets))
        assert verdicts[-1] == is_safe_byte_by_byte(subject, offsets), (rules, lead, offsets)
    assert 50 < sum(verdicts) < 550
