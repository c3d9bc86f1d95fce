"""A shrunk model keeps its figures when it is opened."""

import time

import pytest

from tests.workbench.examples import current_plan
from workbench.exports import export
from workbench.files import DEFAULT_SAMPLE
from workbench.server_state import ServerState
from workbench.shrinking import opening, shrink_state
from workbench.visit import Visit

PROMPT = {"dim.sequence_length": "256", "dim.past_sequence_length": "1", "dim.total_sequence_length": "257"}


@pytest.mark.parametrize(
    "query",
    [
        {"file": DEFAULT_SAMPLE, "kernels": "cmsis-nn", "measured_ram": "100000", "extra_work": "0"},
        {"file": "decoder.onnx", "state": "present.*=past_key_values.*", **PROMPT},
    ],
)
def test_the_opened_model_is_the_one_that_was_offered(tmp_path, query):
    state = ServerState(tmp_path)
    original = current_plan(state, query)
    while not ((found := shrink_state(Visit(state, "tab", query), original.plan)).build and found.build.has_ended):
        assert not found.search.error
        time.sleep(0.05)
    offered = found.build.result
    changes = {"kernels": query.get("kernels")} | opening(Visit(state, "tab", query), offered.shrinkage)
    opened = current_plan(state, {key: text for key, text in changes.items() if text and key != "page"})
    assert opened.plan.ram.total == offered.plan.ram.total < original.plan.ram.total
    assert (opened.plan.peak, opened.plan.faults, opened.stored_faults) == (offered.plan.peak, (), 0)
    assert export(opened, "model") == export(offered, "model")
