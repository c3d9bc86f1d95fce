"""What the server holds, and for how long."""

import gc
import io
import os

import pytest

import engine
from tests.workbench.examples import current_plan, final_frame, write_residual
from workbench.dashboard.session import files, jobs, server_state
from workbench.dashboard.session.errors import ExpiredError
from workbench.dashboard.session.server_state import ServerState

WAIT = 120  # seconds


@pytest.fixture
def query(state, tmp_path):
    return {"file": state.files.offer(write_residual(tmp_path)), "strategy": "max"}


@pytest.mark.parametrize(("limit", "value"), [("MAX_UPLOADS", 2), ("MAX_UPLOADED_BYTES", 25)])
def test_the_upload_used_longest_ago_makes_room(state, monkeypatch, limit, value):
    monkeypatch.setattr(files, limit, value)
    first, second = (state.files.receive("a.csv", io.BytesIO(10 * digit)) for digit in (b"1", b"2"))
    unused, used = state.files.find(second), state.files.find(first)
    state.files.receive("c.csv", io.BytesIO(b"0123456789"))
    assert (used.path.exists(), unused.path.parent.exists()) == (True, False)
    with pytest.raises(ExpiredError, match="Open the file again"):
        state.files.find(second)


def test_idle_uploads_are_deleted_and_the_users_own_file_is_not(state, query, monkeypatch):
    upload = state.files.find(state.files.receive("a.csv", io.BytesIO(b"x")))
    monkeypatch.setattr(files, "UPLOAD_IDLE_SECONDS", -1)
    state.tidy()
    assert (upload.path.exists(), state.files.find(query["file"]).path.exists()) == (False, True)


def test_a_broken_upload_leaves_nothing(state, tmp_path):
    class Full(io.BytesIO):
        def read(self, size):
            raise OSError(28, "No space left on device")

    with pytest.raises(engine.InputError, match=r"a\.csv: cannot be stored on the server: No space"):
        state.files.receive("a.csv", Full())
    assert list((tmp_path / "uploads").iterdir()) == []


def test_tabs_share_a_plan_and_a_budget_only_judges_it(state, query):
    plain, judged = current_plan(state, query), current_plan(state, query | {"ram": "1MiB"}, "other")
    assert current_plan(state, query, "other") is plain
    assert (judged.plan.spaces is plain.plan.spaces, judged.plan.fits) == (True, True)


def test_a_generous_budget_does_not_worsen_the_plan(state, query):
    plan = current_plan(state, query | {"strategy": "best", "capacity": "1GiB"}).plan
    assert (plan.optimal, plan.fits) == (True, True)


def test_a_file_that_changes_on_disk_is_planned_again(state, query):
    path = state.files.find(query["file"]).path
    before = current_plan(state, query).plan.peak
    path.write_text(path.read_text().replace("8192", "16384"))
    os.utime(path, (0, 0))
    assert current_plan(state, query).plan.peak == before + 8192


@pytest.mark.parametrize(("key", "strategy"), [("store", "max"), ("given", "given")])
def test_a_bad_upload_is_called_by_its_own_name(state, query, key, strategy):
    token = state.files.receive("mine.txt", io.BytesIO(b"nonsense"))
    with pytest.raises(engine.InputError, match=r"^mine\.txt: "):
        current_plan(state, query | {key: token, "strategy": strategy})


def test_old_plans_expire(tmp_path, monkeypatch):
    monkeypatch.setattr(server_state, "MAX_RECENT_BYTES", 1)
    monkeypatch.setattr(jobs, "MAX_KEPT_BYTES", 1)
    state = ServerState(tmp_path)
    old, new = (current_plan(state, {"file": "tiny.json", "strategy": name}).id for name in ("max", "naive"))
    gc.collect()
    assert state.plan(new).plan.strategy == "naive"
    with pytest.raises(ExpiredError, match="Reload the page"):
        state.plan(old)


def waiting(job):
    return job.stop.wait(WAIT)


def test_cancelling_or_replacing_a_job_touches_only_its_own_tab(state):
    cancelled, replaced, bystander = (state.jobs.run(tab, "plan/first", "same", waiting) for tab in "abc")
    state.jobs.cancel("a", "plan")
    state.jobs.run("b", "plan/first", "other", waiting)
    assert [job.stop.is_set() for job in (cancelled, replaced, bystander)] == [True, True, False]
    assert cancelled.outcome(WAIT).has_ended
    assert not replaced.outcome(WAIT).has_ended  # what it found must not pass for the answer to its request
    state.jobs.forget()


def test_a_cancelled_result_is_kept_until_the_user_starts_again(state):
    cancelled = state.jobs.run("tab", "plan", "key", waiting)
    state.jobs.cancel("tab", "plan")
    assert cancelled.outcome(WAIT).is_cancelled
    state.jobs.run("tab", "plan", "elsewhere", lambda job: None)
    assert state.jobs.run("tab", "plan", "key", waiting) is cancelled
    state.jobs.restart("tab", "plan")
    assert state.jobs.run("tab", "plan", "key", lambda job: "anew").outcome(WAIT).result == "anew"


def test_opening_another_file_stops_the_work_on_the_last(state):
    shrinking = state.jobs.run("tab", "shrink", "key", waiting, "first")
    state.jobs.run("tab", "plan", "other key", lambda job: None, "second")
    assert shrinking.stop.is_set()


def test_a_job_that_nobody_watches_is_stopped(state, monkeypatch):
    job = state.jobs.run("tab", "plan", "key", waiting)
    monkeypatch.setattr(jobs, "UNWATCHED_SECONDS", -1)
    state.tidy()
    assert job.stop.is_set()


def test_a_failed_job_gets_a_message(state, query, monkeypatch):
    monkeypatch.setattr(engine, "plan", lambda *arguments, **keywords: 1 / 0, raising=False)
    assert final_frame(state, query)["refusal"].startswith("memplan failed unexpectedly (ZeroDivisionError")


def test_a_view_that_fails_leaves_the_controls(state, query, monkeypatch):
    monkeypatch.setattr("workbench.dashboard.views.explore.gantt", lambda scene: 1 / 0)
    drawn = final_frame(state, query)
    assert "ZeroDivisionError" in drawn["refusal"]
    assert "Open model…" in str(drawn["tree"])
