"""What the server holds, and for how long."""

import gc
import io
import os
import threading

import pytest

import engine
from tests.workbench.examples import write_residual
from workbench import desk as desk_module
from workbench import files, jobs
from workbench.desk import Desk
from workbench.errors import ExpiredError
from workbench.views.planning import POLL, make_plan, outcome_of

WAIT = 120  # seconds


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "uploads").mkdir()
    return Desk(tmp_path / "uploads")


@pytest.fixture
def query(desk, tmp_path):
    return {"file": desk.files.offer(write_residual(tmp_path)), "strategy": "max"}


@pytest.mark.parametrize(("limit", "value"), [("MAX_UPLOADS", 2), ("MAX_UPLOADED_BYTES", 25)])
def test_the_upload_used_longest_ago_makes_room(desk, monkeypatch, limit, value):
    monkeypatch.setattr(files, limit, value)
    first, second = (desk.files.receive("a.csv", io.BytesIO(b"0123456789")) for _ in range(2))
    unused, used = desk.files.find(second), desk.files.find(first)
    desk.files.receive("c.csv", io.BytesIO(b"0123456789"))
    assert (used.path.exists(), unused.path.parent.exists()) == (True, False)
    with pytest.raises(ExpiredError, match="Open the file again"):
        desk.files.find(second)


def test_idle_uploads_are_deleted_and_the_users_own_file_is_not(desk, query, monkeypatch):
    upload = desk.files.find(desk.files.receive("a.csv", io.BytesIO(b"x")))
    monkeypatch.setattr(files, "UPLOAD_IDLE_SECONDS", -1)
    desk.tidy()
    assert (upload.path.exists(), desk.files.find(query["file"]).path.exists()) == (False, True)


def test_a_broken_upload_leaves_nothing(desk, tmp_path):
    class Full(io.BytesIO):
        def read(self, size):
            raise OSError(28, "No space left on device")

    with pytest.raises(engine.InputError, match=r"a\.csv: cannot be stored on the server: No space"):
        desk.files.receive("a.csv", Full())
    assert list((tmp_path / "uploads").iterdir()) == []


def test_plans_are_shared_unless_cut_short(desk, query):
    stopped = threading.Event()
    stopped.set()
    cut_short, whole = desk.plan(query, stopped), desk.plan(query, threading.Event())
    assert cut_short is not whole
    assert desk.plan(query, threading.Event()) is whole


def test_a_generous_budget_does_not_worsen_the_plan(desk, query):
    plan = desk.plan(query | {"strategy": "best", "capacity": "1GiB"}, threading.Event()).plan
    assert (plan.optimal, plan.fits) == (True, True)


def test_a_file_that_changes_on_disk_is_planned_again(desk, query):
    path = desk.files.find(query["file"]).path
    before = desk.plan(query, threading.Event()).plan.peak
    path.write_text(path.read_text().replace("8192", "16384"))
    os.utime(path, (0, 0))
    assert desk.plan(query, threading.Event()).plan.peak == before + 8192


@pytest.mark.parametrize(("key", "strategy"), [("store", "max"), ("given", "given")])
def test_a_bad_upload_is_called_by_its_own_name(desk, query, key, strategy):
    token = desk.files.receive("mine.txt", io.BytesIO(b"nonsense"))
    with pytest.raises(engine.InputError, match=r"^mine\.txt: "):
        desk.plan(query | {key: token, "strategy": strategy}, threading.Event())


def test_old_plans_expire(tmp_path, monkeypatch):
    monkeypatch.setattr(desk_module, "MAX_CACHED_BUFFERS", 1)
    desk = Desk(tmp_path)
    old, new = (desk.plan({"file": "tiny.json", "strategy": name}, threading.Event()).id for name in ("max", "naive"))
    gc.collect()
    assert desk.shown(new).plan.strategy == "naive"
    with pytest.raises(ExpiredError, match="Reload the page"):
        desk.shown(old)


def waiting(job):
    return job.stop.wait(WAIT)


def test_cancelling_or_replacing_a_job_touches_only_its_own_tab(desk):
    cancelled, replaced, bystander = (desk.jobs.run(tab, "plan", "same", waiting) for tab in "abc")
    desk.jobs.cancel("a", "plan")
    desk.jobs.run("b", "plan", "other", waiting)
    assert [job.stop.is_set() for job in (cancelled, replaced, bystander)] == [True, True, False]
    assert cancelled.wait(WAIT)
    assert not replaced.wait(WAIT)  # its outcome must not pass for that of its request
    desk.jobs.forget()


def test_a_job_that_nobody_watches_is_stopped(desk, monkeypatch):
    job = desk.jobs.run("tab", "plan", "key", waiting)
    monkeypatch.setattr(jobs, "UNWATCHED_SECONDS", -1)
    desk.tidy()
    assert job.stop.is_set()


def test_a_failed_job_gets_a_message(desk, query, monkeypatch):
    monkeypatch.setattr(engine, "plan", lambda *arguments, **keywords: 1 / 0)
    job = desk.jobs.run("tab", POLL.purpose, "key", lambda job: make_plan(desk, query, job))
    assert outcome_of(job, job.wait(WAIT))["error"].startswith("memplan failed unexpectedly (ZeroDivisionError")
