"""No plan that a search has found is thrown away, and no search that a page may still want."""

import pytest

import engine
from tests.workbench.dashboard.frames import Shown
from tests.workbench.examples import current_plan, write_hard_list, write_list
from workbench.dashboard.session import jobs

WAIT = 120  # seconds


def test_a_plan_found_for_one_budget_serves_every_other(state, public_data):
    query = {"file": state.files.offer(public_data / "buffers" / "D.1048576.csv")}
    first = current_plan(state, query).plan
    tight = current_plan(state, query | {"ram": "1002000"}).plan
    assert tight.fits and first.peak > 1003600
    for budget in ({"ram": "1003600"}, {"capacity": "1003600"}, {"ram": "1GiB"}, {}):
        later = current_plan(state, query | budget, "another tab").plan
        assert (later.peak, later.fits) == (tight.peak, True if budget else None)


def test_best_is_no_worse_than_what_another_strategy_has_found(state, public_data):
    query = {"file": state.files.offer(public_data / "buffers" / "D.1048576.csv")}
    found = current_plan(state, query | {"strategy": "search", "ram": "1002000"}).plan
    best = current_plan(state, query | {"ram": "1003600"}).plan
    assert (found.fits, best.fits, best.peak) == (True, True, found.peak)
    assert current_plan(state, query | {"strategy": "max"}).plan.peak > found.peak


def test_slower_code_is_not_kept_for_a_budget_that_the_fastest_meets(state):
    query = {"file": "camera_int8.tflite", "runtime": "compiled", "kernels": "dsp"}
    fastest = current_plan(state, query).plan.ram.total
    assert current_plan(state, query | {"ram": str(fastest - 1)}).plan.ram.total < fastest
    assert current_plan(state, query | {"ram": str(fastest)}).plan.ram.total == fastest


@pytest.fixture
def searches(monkeypatch):
    """The `stop` of each long search that is started."""
    started, plan = [], engine.plan

    def noting(model, options, stop=None, **more):
        if options.strategy == "skyline":
            started.append(stop)
        return plan(model, options, stop=stop, **more)

    monkeypatch.setattr(engine, "plan", noting, raising=False)
    return started


@pytest.fixture
def query(state, tmp_path):
    hard = state.files.offer(write_hard_list(tmp_path / "hard.csv"))
    return {"file": hard, "strategy": "skyline", "time_limit": "600", "page": "safe"}


def searching(state, query, tab="tab"):
    return Shown(state, query, tab, until=lambda drawn: drawn["plan"])


@pytest.mark.parametrize("look", [{"strategy": "max"}, {"keep": "no such tensor"}, {"effort": "high"}, {"ram": "1"}])
def test_a_search_outlasts_a_look_elsewhere_and_a_reload(state, query, searches, look):
    searching(state, query)
    searching(state, query | look)
    searching(state, query)
    state.jobs.leave("tab")
    searching(state, query, "reloaded")
    state.tidy()
    assert not searches[0].is_set()
    assert len(searches) == (2 if "keep" in look else 1)  # the second is the one that was refused


def test_what_a_stopped_search_had_found_is_kept(state, query, searches):
    searching(state, query)
    state.jobs.cancel("tab", "plan")
    found = Shown(state, query).plan.peak
    state.jobs.restart("tab", "plan")
    [kept] = state.best_plans._found.get(next(iter(state.best_plans._found._entries)))
    assert kept.plan.peak == found
    assert searching(state, query).plan.peak <= found


def test_what_was_found_for_a_file_does_not_serve_it_once_it_is_edited(state, query, tmp_path):
    searching(state, query)
    write_list(tmp_path / "hard.csv", [("huge", 0, 1, 2**40)])
    running = list(state.jobs._jobs.values())
    state.jobs.cancel("tab", "plan")
    assert all(job.ended.wait(WAIT) for job in running)
    assert Shown(state, query | {"strategy": "best"}).plan.peak == 2**40


def waiting(job):
    return job.stop.wait(WAIT)


@pytest.mark.parametrize(
    ("patience", "leave"),
    [
        ("RELOAD_SECONDS", lambda all_jobs: all_jobs.leave("tab")),
        ("SLIP_SECONDS", lambda all_jobs: all_jobs.run("tab", "plan", "next", waiting, family="other options")),
        ("UNWATCHED_SECONDS", lambda all_jobs: all_jobs.run("tab", "plan", "next", waiting, family="options")),
    ],
)
def test_a_search_that_nobody_comes_back_to_ends(state, monkeypatch, patience, leave):
    job = state.jobs.run("tab", "plan", "key", waiting, family="options")
    monkeypatch.setattr(jobs, patience, -1)
    leave(state.jobs)
    assert job.stop.is_set()


def test_only_a_few_searches_go_on_unseen(state):
    started = [state.jobs.run("tab", "plan", key, waiting, family="options") for key in range(10)]
    assert [job.key for job in started if not job.stop.is_set()] == [6, 7, 8, 9]
    state.jobs.run("tab", "plan", "key", lambda job: None, "another file")
    assert all(job.stop.is_set() for job in started)


def test_two_parts_of_a_page_share_one_search(state):
    in_table = state.jobs.run("tab", "compare/best", "key", waiting)
    assert state.jobs.run("tab", "plan", "key", waiting) is in_table
    state.jobs.run("tab", "compare/best", "other", lambda job: None)
    assert not in_table.stop.is_set()
