"""A sample of benchmarks/tflm.py: each model runs in the stated arena, and fails in one that is 16 bytes smaller."""

import pytest

from engine.formats.tflite.editor import write_file
from tests.board import KERNELS
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.examples import REFUSED


@pytest.mark.parametrize(("seed", "kernels"), list(enumerate(KERNELS)))
def test_generated_models_need_exactly_the_stated_arena(board, seed, kernels):
    network, flow = generate.network(seed), generate.control_flow(seed)
    assert generate.verdict(board, kernels, network) == generate.EXACT
    assert generate.verdict(board, kernels, generate.with_offsets(flow, seed)) == generate.EXACT


def test_models_that_share_an_arena(board):
    assert generate.verdict(board, "cmsis-nn-mve", generate.control_flow(9), generate.network(9)) == generate.EXACT


@pytest.mark.parametrize("name", REFUSED)
def test_the_board_refuses_what_memplan_says_that_it_will(board, name):
    assert board.run("reference", write_file(REFUSED[name][0])) is None
