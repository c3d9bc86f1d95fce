"""What memplan says of generated models, against what the board answered for them with each library."""

from functools import cache

import pytest

from tests.board import KERNELS
from tests.runtimes.tflm import answers, recorded
from tests.runtimes.tflm.answers import EXACT, MISSED, RAN_ANYWAY, REFUSED, TOO_HIGH, TOO_LOW, Answer
from tests.runtimes.tflm.examples import MODELS

RECORD = "run `python -m benchmarks tflm-record` with the live board"


@cache
def cases_of(family):
    return [(name, files, recorded.digest(files)) for name, files in recorded.FAMILIES[family]().items()]


@pytest.mark.parametrize("family", recorded.FAMILIES)
def test_every_verdict_and_arena_is_the_boards(family):
    cases, known = cases_of(family), recorded.read()
    assert not [name for name, _, key in cases if key not in known], f"these models have changed; {RECORD}"
    judged = [
        (answers.verdict(files, kernels, answer), name, kernels, files, answer)
        for name, files, key in cases
        for kernels, answer in zip(KERNELS, known[key], strict=True)
    ]

    def named(wanted):
        return [(name, kernels) for verdict, name, kernels, _, _ in judged if verdict == wanted]

    assert named(MISSED) == named(TOO_LOW) == []
    for verdict, name, kernels, files, answer in judged:
        if verdict == TOO_HIGH:  # the runtime may get by with less, by overwriting records that it is done with
            stated = answers.stated_arena(files, kernels)
            assert stated.total - answer.arena <= 32 and stated.parts["start-up"], name
            assert stated.tail == answer.tail, name
    # Some defects show only with other inputs, and TensorFlow Lite's own interpreter shares others.
    needless = [(name, kernels) for name, kernels in named(RAN_ANYWAY) if not name.endswith("beyond")]
    assert len(needless) <= 0.05 * len(judged), needless
    assert "edges" in family or not [name for name, kernels in needless if kernels == "reference"]


def test_the_verdict_tells_each_kind_of_disagreement():
    files = [MODELS["3x3"]]
    (_, arena, tail), *_ = recorded.read()[recorded.digest(files)]
    found = [Answer("sound", arena + more, tail) for more in (0, 16, -16)] + [Answer("flawed")]
    assert [answers.verdict(files, "reference", each) for each in found] == [EXACT, TOO_LOW, TOO_HIGH, MISSED]
    broken = [MODELS["3x3"]._replace(tensors=tuple(each._replace(dtype="int64") for each in files[0].tensors))]
    assert [answers.verdict(broken, "reference", each) for each in found[::3]] == [RAN_ANYWAY, REFUSED]


@pytest.mark.parametrize("family", recorded.FAMILIES)
def test_the_live_board_still_gives_the_recorded_answers(board, family):
    cases, known = cases_of(family), recorded.read()
    # Only TensorFlow Lite's own interpreter can tell that outputs are wrong.
    sample = [case for case in cases[:: max(4, len(cases) // 12)] if known[case[2]][0].outcome != answers.WRONG]
    assert answers.ask(board, [files for _, files, _ in sample]) == [known[key] for _, _, key in sample]
