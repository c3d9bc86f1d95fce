"""The server holds one copy of a file, a bounded number of bytes, and starts no large run unasked."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import engine
from engine.base.collector import collector_paused
from engine.ir import source
from engine.runtimes.onnxruntime import footprint
from engine.runtimes.onnxruntime.measuring import Measured
from tests.workbench.dashboard.frames import Shown, uploaded
from tests.workbench.examples import current_plan, write_list, write_onnx
from workbench.dashboard.session import files, jobs, server_state
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.weights import total, weight_of


def test_the_same_bytes_are_stored_and_read_once(state, tmp_path):
    content = write_onnx(tmp_path / "open.onnx", "n").read_bytes()
    first, again, renamed = (uploaded(state, name, content) for name in ("a.onnx", "a.onnx", "b.onnx"))
    assert first == again != renamed
    assert len([path for path in (tmp_path / "uploads").rglob("*") if path.is_file()]) == 1
    models = [state.model({"file": token, "dim.n": value}) for token in (first, renamed) for value in "12"]
    assert [model.name for model in models] == ["a.onnx", "a.onnx", "b.onnx", "b.onnx"]
    assert len({id(model.source.content) for model in models}) == 1


def test_a_large_file_is_copied_once_and_an_upload_never(state, tmp_path, monkeypatch):
    copies, copy = [], source._private_copy
    monkeypatch.setattr(source, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(source, "_MOST_PRIVATE_IN_MEMORY", 0)
    monkeypatch.setattr(source, "_private_copy", lambda path: copies.append(path) or copy(path))
    path = write_onnx(tmp_path / "open.onnx", "n")
    for token in (state.files.offer(path), uploaded(state, "open.onnx", path.read_bytes())):
        assert len({current_plan(state, {"file": token, "dim.n": value}).plan.peak for value in "123"}) == 3
    assert copies == [path]


def test_shared_bytes_stay_on_disk_while_one_of_their_names_does(state, monkeypatch):
    monkeypatch.setattr(files, "MAX_UPLOADS", 2)
    old, kept, _ = (uploaded(state, name, text) for name, text in (("a", b"same"), ("b", b"same"), ("c", b"other")))
    assert (state.files.name_of(old), state.files.find(kept).path.read_bytes()) == ("", b"same")


@pytest.mark.parametrize("tabs", [1, 12])
def test_results_are_kept_by_their_size(tmp_path, monkeypatch, tabs):
    size, limit = 2**20, 4 * 2**20
    monkeypatch.setattr(jobs, "MAX_KEPT_BYTES", limit)
    monkeypatch.setattr(server_state, "MAX_RECENT_BYTES", limit)
    monkeypatch.setattr(server_state, "MAX_MODEL_BYTES", limit)
    state, sources = ServerState(tmp_path), []
    for number in range(12):
        content = write_onnx(tmp_path / "net.onnx", number + 1).read_bytes()
        described = b"\x32\x80\x80\x40" + b"x" * size  # a doc_string of that size
        query = {"file": uploaded(state, "net.onnx", content + described), "page": "safe"}
        sources.append(weakref.ref(Shown(state, query, f"tab {number % tabs}").plan.model.source))
    state.tidy()
    assert 1 <= sum(each() is not None for each in sources) <= limit // size


def test_a_result_that_gives_way_is_freed_though_it_refers_to_itself(tmp_path, monkeypatch):
    class Search:
        def __init__(self, job):
            self.tried, self.owner = bytes(2**20), self

    monkeypatch.setattr(jobs, "MAX_KEPT_BYTES", 2**20)
    state, results = ServerState(tmp_path), []
    with collector_paused():
        for number in range(4):
            job = state.jobs.run("tab", "shrink", number, Search)
            results.append(weakref.ref(job.outcome(patience=60).result))
        state.tidy()
        assert [each() is not None for each in results] == [False, False, False, True]


def test_a_weight_counts_shared_parts_once_and_sees_into_closures():
    content, array = bytes(10**6), np.zeros(10**6, np.uint8)[:1]
    assert total([weight_of([content]), weight_of({"a": lambda: content})]) == pytest.approx(10**6, rel=0.01)
    assert total([weight_of((content, array))]) == pytest.approx(2 * 10**6, rel=0.01)


def test_the_weight_of_a_plan_is_near_what_it_takes(state, tmp_path):
    rows = [(f"b{number}", number, number + 5, 64 * (1 + number % 7)) for number in range(4000)]
    query = {"file": state.files.offer(write_list(tmp_path / "list.csv", rows)), "strategy": "max"}
    Shown(state, {"file": "above_the_bound.csv", "strategy": "max"})  # for the imports
    tracemalloc.start()
    plan_id = Shown(state, query).drawn["plan"]
    gc.collect()
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.7 < total([weight_of(state.plan(plan_id))]) / taken < 3


@pytest.fixture
def runs(monkeypatch):
    """The sizes with which ONNX Runtime was asked to run a model."""
    asked = []

    def measure(source, sizes, *arguments, **keywords):
        asked.append(sizes.dims["n"])
        return Measured(2**24, 2**20, 2**20, 100.0)

    monkeypatch.setattr(footprint, "measure", measure)
    return asked


@pytest.fixture
def measuring(state, tmp_path):
    return {"file": state.files.offer(write_onnx(tmp_path / "open.onnx", "n")), "measure": "on"}


def test_a_large_measurement_waits_for_a_click_and_then_serves_every_strategy(state, measuring, runs):
    query = measuring | {"dim.n": "100000"}
    for page in ("explore", "fit", "others"):
        shown = Shown(state, query | {"page": page, "others": query["file"]})
        assert f"Run it (about {engine.facade.format_size(shown.plan.ram.total)}" in shown.text("status")
    assert (runs, shown.plan.ram.is_measured) == ([], False)
    state.jobs.restart("tab", "plan")
    assert Shown(state, query).plan.ram.is_measured
    count = len(runs)
    assert Shown(state, query | {"strategy": "max", "ram": "1GiB"}).plan.ram.is_measured
    assert len(runs) == count


def test_a_small_model_is_measured_at_once_but_not_swept_up_to_gigabytes(state, measuring, runs):
    shown = Shown(state, measuring | {"dim.n": "1", "ram": "4GiB", "page": "fit", "sweep": "n"})
    assert (shown.plan.ram.is_measured, set(runs)) == (True, {1})
    assert "Run it (about 8.00 GiB" in shown.text("sweep-status")


def test_a_large_model_beside_a_small_one_is_not_measured_unasked(state, measuring, runs, tmp_path):
    large = state.files.offer(write_onnx(tmp_path / "large.onnx", 100000))
    shown = Shown(state, measuring | {"dim.n": "1", "page": "others", "others": large})
    assert ("Run it" in shown.text("others-answer"), set(runs)) == (True, {1})
