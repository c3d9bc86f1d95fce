"""What CMSIS-NN cannot run, against the board's recorded answers."""

import json

import pytest

from engine.runtimes.tflm.kernel import NEEDS_NDEBUG
from engine.runtimes.tflm.libraries.table import library_named
from engine.runtimes.tflm.preparation import prepare, with_library
from tests.runtimes.tflm.cmsis_edges import Edges, binary, conv, dense, depthwise, lstm, matmul, pad, pool, softmax
from tests.runtimes.tflm.cmsis_examples import (
    DIFFERS,
    EXAMPLES,
    LIBRARIES,
    RECORD,
    SAME,
    UNTOLD,
    edges,
    on_examples,
    outcomes,
)
from tests.runtimes.tflm.draft import Draft

ANSWERS = json.loads(RECORD.read_text())


def needs_ndebug(needs):
    return any(caveat.startswith(NEEDS_NDEBUG) for caveat in needs.caveats)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_refused_just_where_the_board_goes_wrong(name):
    file, reasons = EXAMPLES[name]
    for kernels, reason, outcome in zip(LIBRARIES, reasons, ANSWERS["examples"][name], strict=True):
        failure = prepare(file, kernels).failure
        assert bool(failure) == bool(reason) == (outcome != SAME)
        if reason:
            assert failure.startswith(file.subgraphs[0].operators[0].op)
            assert reason in failure and "; " in failure


def test_the_board_still_gives_the_recorded_answers(board):
    def is_right(answers):
        return {name: [letter == SAME for letter in letters] for name, letters in answers.items()}

    assert is_right(on_examples(board)) == is_right(ANSWERS["examples"])


@pytest.mark.parametrize("kind", Edges.KINDS)
def test_no_edge_runs_that_the_board_gets_wrong_and_few_are_refused_in_vain(kind):
    files = edges(kind)
    for kernels, letters in zip(LIBRARIES, ANSWERS["edges"][kind], strict=True):
        told = [(prepare(file, kernels), each) for file, each in zip(files, letters, strict=True) if each != UNTOLD]
        right = [model for model, outcome in told if outcome == SAME]
        assert all(model.failure for model, outcome in told if outcome != SAME)
        # One short run of an LSTM cannot show that it forgets its state, and seldom that its sums are not clipped.
        in_vain = [model for model in right if model.failure and kind != "lstm"]
        assert len(in_vain) <= len(right) // 8
        assert sum(not model.failure for model in right) >= 15


def test_helium_reads_a_missing_depthwise_bias_after_its_first_block_of_channels():
    """The board has zeros at that address, where a chip has its vector table."""
    narrow, wide = (depthwise((1, 2, 2, channels), (2, 2), bias=False) for channels in (124, 125))
    assert "missing bias" in prepare(wide, "cmsis-nn-mve").failure
    assert prepare(narrow, "cmsis-nn-mve").failure == prepare(wide, "cmsis-nn").failure == ""


def test_a_softmax_whose_sum_passes_512_cannot_run():
    """The board gives 1/256 for each of a thousand equal inputs, and the reference kernel stops."""
    flat, peaked = (prepare(softmax((1, 1000), spread=spread), "cmsis-nn").failure for spread in (0.01, 8))
    assert "gives wrong results" in flat and not peaked


@pytest.mark.parametrize(("gain", "is_refused"), [(2, False), (12, True)])
def test_large_recurrent_weights_cannot_run(gain, is_refused):
    assert ("clips the sums" in prepare(lstm((4, 12, 8), 32, gain=gain), "cmsis-nn").failure) == is_refused


def test_large_recurrent_weights_change_the_first_run_on_the_board(board):
    files = [lstm((4, 12, 8), 32, gain=gain) for gain in (2, 12)]
    assert outcomes(board, files, runs=1) == [SAME + DIFFERS] * 2


def test_a_longer_lstm_runs_with_a_caveat():
    model = prepare(lstm((1, 5, 8), 8), "cmsis-nn")
    assert not model.failure and "zero state" in model.operators[0].caveats[0]


@pytest.mark.parametrize("release", [None, "2025-07"])
def test_only_the_first_four_requests_for_scratch_trip_the_dense_kernels_assertion(release):
    d = Draft()
    x = d.input((1, 3, 8), "int8")
    for _ in range(2):  # REDUCE_MAX makes two requests
        x = d.result("REDUCE_MAX", [x, d.ints([0])], (1, 3, 8), "int8", keep_dims=True)
        x = d.result("FULLY_CONNECTED", [x, d.constant((8, 8), "int8")], (1, 3, 8), "int8", keep_num_dims=True)
    model = with_library(prepare(d.file(), "cmsis-nn"), library_named("cmsis-nn", release))
    assert list(map(needs_ndebug, model.operators)) == [False, True, False, False]


@pytest.mark.parametrize(
    ("file", "last_day", "fixed", "reason"),
    [
        (dense((2, 8), 4, bias="input"), "2025-10-16", "2025-10-17", "not constant"),
        (matmul((3,), (1,), (2, 4, 3), adj_x=True), "2026-04-08", "2026-04-09", "merges the batches"),
        (conv((1, 3, 3, 4), (1, 1), 4, groups=2), "2026-05-20", "2026-05-21", "too little scratch"),
        (pad((2, 3, 4), [(0, 1)] * 3), "2026-05-26", "2026-05-27", "four dimensions"),
        (binary("MAXIMUM", (2, 5), (5,)), "2026-05-26", "2026-05-27", "for a scalar"),
        (pool("MAX_POOL_2D", (2, 4, 4, 3), (2, 2)), "2026-05-31", "2026-06-01", "first image"),
    ],
)
def test_a_defect_ends_on_the_day_of_its_fix(file, last_day, fixed, reason):
    before, after = (prepare(file, library_named("cmsis-nn-mve", day)).failure for day in (last_day, fixed))
    assert reason in before and not after


def test_a_release_names_the_version_of_cmsis_nn_that_it_pins():
    pinned = [library_named("cmsis-nn", day).version[-8:] for day in ("2025-07", "2026-06-01", "2026-07")]
    assert pinned == ["e096196a", "6d9d61d8", "4ab83cc3"]
