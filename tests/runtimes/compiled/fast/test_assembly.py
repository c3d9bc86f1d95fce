import pytest

from engine.runtimes.compiled.fast.assembly import add, code, repeated, rolled, routine


def rounds_of(loop, instruction):
    """Follows the lines as the core would, for loops that count in r9."""
    at, left, count = 0, 0, 0
    while at < len(loop.lines):
        line = loop.lines[at]
        count += line == instruction
        left = int(line.partition("#")[2]) if line.startswith("movw r9") else left - line.startswith("subs r9")
        at = loop.lines.index("1:") if line == "bne 1b" and left else at + 1
    return count


@pytest.mark.parametrize("times", [0, 1, 7, 97, 128, 1000])
def test_a_body_runs_as_often_as_asked_however_it_is_unrolled(times):
    loop = repeated(["nop", "yield"], times, counter="r9")
    assert rounds_of(loop, "nop") == times
    assert 2 * times <= loop.executed <= 2.2 * times + 1
    assert loop.length < 140


def test_only_equal_neighbours_share_a_loop():
    loop = rolled(["wfe", *["nop"] * 500, "wfe"], counter="r9")
    assert (loop.lines[0], loop.lines[-1], rounds_of(loop, "nop")) == ("wfe", "wfe", 500)


@pytest.mark.parametrize("amount", [0, 1, -4095, 4096, 123_456_789, -70_001])
def test_any_amount_is_added_in_immediates_that_exist(amount):
    parts = [int(line.partition("#")[2]) * (1 if line.startswith("add") else -1) for line in add("r1", amount).lines]
    assert sum(parts) == amount
    assert all(abs(part) < 4096 or abs(part) // (part & -part) < 256 for part in parts)


def test_a_routine_saves_what_it_changes_of_the_callers():
    assert routine("f", "", code("mov r3, r12")).lines == ("mov r3, r12", "bx lr")
    lines = routine("f", "", "vmov q5, q0", "mov lr, r10").lines
    assert (lines[:2], lines[-2:]) == (("push {r10, lr}", "vpush {d8-d11}"), ("vpop {d8-d11}", "pop {r10, pc}"))
