"""A shrunk model keeps its figures when it is opened."""

import io
import time
import zipfile

import pytest

from tests.formats.onnx.models import save
from tests.transforms.onnx.test_weighing import heavy
from tests.workbench.examples import current_plan
from workbench.dashboard.session.exports import export
from workbench.dashboard.session.files import DEFAULT_SAMPLE
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.shrinking import opening, shrink_state
from workbench.dashboard.session.visit import Visit

PROMPT = {"dim.sequence_length": "256", "dim.past_sequence_length": "1", "dim.total_sequence_length": "257"}


@pytest.mark.parametrize(
    "query",
    [
        {"file": DEFAULT_SAMPLE, "kernels": "cmsis-nn", "measured_ram": "100000", "extra_work": "0"},
        {"file": "decoder.onnx", "state": "present.*=past_key_values.*", **PROMPT},
    ],
)
def test_the_opened_model_is_the_one_that_was_offered(tmp_path, query):
    assert_opens_as_offered(ServerState(tmp_path), query)


def test_weights_beside_the_model_are_opened_and_downloaded_with_it(tmp_path):
    state = ServerState(tmp_path)
    offered = assert_opens_as_offered(state, {"file": state.files.offer(save(tmp_path, heavy(layers=2)))})
    name, download = export(offered, "model")
    with zipfile.ZipFile(io.BytesIO(download.content)) as archive:
        assert {each: archive.read(each) for each in archive.namelist()} == offered.shrinkage.shrunk.files
        assert (name.endswith(".zip"), len(archive.namelist())) == (True, 2)


def assert_opens_as_offered(state, query):
    original = current_plan(state, query)
    while not ((found := shrink_state(Visit(state, "tab", query), original.plan)).build and found.build.has_ended):
        assert not found.search.error
        time.sleep(0.05)
    offered = found.build.result
    changes = {"kernels": query.get("kernels")} | opening(Visit(state, "tab", query), offered.shrinkage)
    opened = current_plan(state, {key: text for key, text in changes.items() if text and key != "page"})
    assert opened.plan.ram.total == offered.plan.ram.total < original.plan.ram.total
    assert (opened.plan.peak, opened.plan.faults, opened.stored_faults) == (offered.plan.peak, (), 0)
    (old_name, old), (new_name, new) = export(offered, "model"), export(opened, "model")
    assert (new_name, new.notes, len(new.content)) == (old_name, old.notes, len(old.content))
    assert new_name.endswith(".zip") or new.content == old.content  # an archive holds the time at which it was made
    return offered
