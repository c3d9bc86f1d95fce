"""The page that compares strategies, with the user's own priorities, plans and installed strategies."""

import json
import sys
import threading
from types import SimpleNamespace

import pytest

import engine
from engine import Options
from engine.facade import STRATEGIES
from engine.packing import table
from tests.formats.tflite.models import loaded, residual
from tests.graphs import graph, node
from tests.workbench.examples import RESIDUAL, write_hard_list
from tests.workbench.pages import Screen, received, sizes_in, text_of
from workbench.dashboard.report import html_report, render
from workbench.dashboard.session.comparison import MAX_PRIORITIES, compared, finished
from workbench.dashboard.session.plans import planned
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit

MODEL = engine.load(RESIDUAL)


@pytest.fixture
def state(tmp_path):
    made = ServerState(tmp_path)
    yield made
    made.jobs.forget()


@pytest.fixture
def screen(state):
    return Screen(state, file=received(state, "residual.json", json.dumps(RESIDUAL)), page="compare")


def csv_by(strategy, model=MODEL, **options):
    return engine.buffers_csv(engine.plan(model, Options(strategy=strategy, **options)))


def test_a_priority_is_a_row_in_either_map_and_on_all_pages(screen):
    screen = screen.changed(priorities="size * life\n -size \nsize * life")
    rows = screen.rows()
    assert list(rows) == ["size * life", "-size", *STRATEGIES]
    assert engine.buffers_csv(screen.plan_in(rows["-size"])) == csv_by("-size") != csv_by("size * life")
    assert screen.text("compare-answer").startswith("best, size * life and ")
    assert (screen.drawn("left-map").strategy, screen.drawn("right-map").strategy) == ("best", "-size")
    assert screen.press(rows["size * life"], "Left").drawn("left-map").strategy == "size * life"
    assert "by -size" in screen.press(rows["-size"], "Show").changed(page="explore").text("headline")


def test_removing_a_row_also_takes_it_from_the_maps_and_the_headline(screen):
    screen = screen.changed(priorities="life\n-size", strategy="-size", left="-size", right="life")
    left = screen.press(screen.rows()["-size"], "×")
    assert left.query == {"file": screen.query["file"], "page": "compare", "priorities": "life", "right": "life"}


def test_a_priority_that_the_server_was_started_with_stays_when_another_is_shown(screen):
    screen = screen.changed(strategy="life")
    assert "life" in screen.press(screen.rows()["max"], "Show").rows()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("sise", "did you mean 'size'"),
        ("size *", "is not arithmetic"),
        ("best", "not one of"),
        ("1+" * 999, "characters"),
    ],
)
def test_a_bad_priority_is_refused_at_its_field_and_costs_no_other_row(screen, typed, said):
    screen = screen.changed(priorities=f"life\n{typed}", right=typed)
    assert said in screen.text("priority-mistakes")
    assert list(screen.rows()) == ["life", *STRATEGIES]
    assert not screen.text("status")


def test_a_priority_without_a_value_on_this_model_fails_in_its_row(screen):
    screen = screen.changed(priorities="size / lower", right="size / lower")
    assert "divides by zero" in text_of(screen.rows()["size / lower"])
    assert "size / lower" not in screen.press(screen.rows()["size / lower"], "×").rows()


def test_the_number_of_priorities_has_a_limit(screen):
    screen = screen.changed(priorities="\n".join(f"size + {number}" for number in range(MAX_PRIORITIES + 1)))
    assert len(screen.rows()) == len(STRATEGIES) + MAX_PRIORITIES
    assert "Remove one first" in screen.text("priority-mistakes")


def rows_once(state, query, is_there):
    """The rows, by title, of the first frame for which a condition holds."""
    for _ in range(1000):
        visit = Visit(state, "tab", query)
        rows = {row.entry.title: row for row in compared(visit, planned(visit, visit.request).current)}
        if is_there(rows):
            return rows
        threading.Event().wait(0.02)
    raise AssertionError(rows)


def test_a_priority_does_not_wait_for_a_search(state, tmp_path):
    token = received(state, "hard.csv", write_hard_list(tmp_path / "hard.csv").read_bytes())
    query = {"file": token, "strategy": "greedy", "time_limit": "600"}
    Screen(state, **query)
    rows_once(state, query, lambda rows: rows["skyline"].unfinished)
    rows = rows_once(state, query | {"priorities": "size * life"}, lambda rows: rows["size * life"].current)
    assert not rows["skyline"].unfinished.has_ended and rows["best"].current is None


@pytest.fixture
def installed(monkeypatch):
    release = threading.Event()
    functions = {
        "endless": lambda problem: release.wait(60),
        "smallest": lambda problem: problem.first_fit(sorted(range(len(problem)), key=lambda each: problem.size[each])),
        "zeros": lambda problem: [0] * len(problem),
        "quits": lambda problem: sys.exit(1),
    }
    points = {
        name: SimpleNamespace(load=lambda own=own: own, dist=None, module="acme") for name, own in functions.items()
    }
    monkeypatch.setattr(table, "_installed", lambda: points)
    yield release
    release.set()


def test_installed_strategies_are_rows_and_answer_for_their_own_faults(installed, state):
    query = {"file": received(state, "residual.json", json.dumps(RESIDUAL)), "page": "compare"}
    Screen(state, file=query["file"])
    assert rows_once(state, query, lambda rows: rows["smallest"].current)["endless"].unfinished
    installed.set()
    screen = Screen(state, **query)
    rows = screen.rows()
    assert screen.plan_in(rows["smallest"]).peak == engine.plan(MODEL, Options(strategy="-size")).peak
    assert "the strategy 'zeros' gave offsets that" in text_of(rows["zeros"])
    assert "the strategy 'quits' raised SystemExit" in text_of(rows["quits"])
    assert "defect" not in screen.text("page-compare") and not screen.text("status")


@pytest.fixture
def with_uploads(screen, state):
    zeroed = engine.buffer_table(engine.plan(MODEL)).assign(offset=0).to_csv(index=False)
    files = [("mine.csv", csv_by("naive")), ("mine.csv", csv_by("greedy")), ("empty.csv", ""), ("<b>0.csv", zeroed)]
    return screen.changed(plans=",".join([*(received(state, *file) for file in files), "gone"]))


def test_uploads_stay_apart_and_a_damaged_one_has_its_own_message(with_uploads):
    rows = with_uploads.rows()
    peaks = [engine.plan(MODEL, Options(strategy=name)).peak for name in ("naive", "greedy")]
    assert [sizes_in(rows[name])[0] for name in ("mine.csv", "mine.csv (2)")] == peaks
    assert "empty.csv: the file is empty" in text_of(rows["empty.csv"])
    assert "faults" in text_of(rows["<b>0.csv"]) and "0.csv" not in with_uploads.text("compare-answer")
    assert "<b>" not in render(with_uploads.part("strategy-table"))
    assert "an expired upload" not in with_uploads.press(rows["an expired upload"], "×").rows()
    assert with_uploads.press(rows["mine.csv"], "Left").drawn("left-map").peak == peaks[0]


def test_the_page_on_safety_checks_the_same_uploads(with_uploads):
    safe = with_uploads.press(with_uploads.rows()["<b>0.csv"], "Show").changed(page="safe")
    assert "No. The plan in <b>0.csv has" in safe.text("safe-answer")
    assert "Yes. The plan in mine.csv" in safe.press(safe.part("safe-others"), "Check").text("safe-answer")
    assert "mine.csv (2)" not in safe.press(safe.part("safe-others"), "Remove").text("safe-others")


@pytest.mark.parametrize("options", [{"align": 4}, {"external": ("inputs",)}])
def test_an_upload_that_was_made_with_other_options_is_checked_with_them_in_one_click(state, options):
    document = graph([node("first", "x", "a"), node("second", "a", "y")], "x", "y", "generic", x=100, a=100, y=100)
    token = received(state, "mine.csv", csv_by("naive", engine.load(document), **options))
    file = received(state, "chain.json", json.dumps(document))
    safe = Screen(state, file=file, page="safe", strategy="given", given=token)
    assert safe.plan.faults
    assert "Yes. The plan in mine.csv" in safe.press(safe.part("safe-hint"), "Check it with them").text("safe-answer")


def test_an_upload_below_the_bound_says_what_it_does_that_the_strategies_may_not(state):
    wide = [node(f"grow{side}", "x", side) for side in "ab"]
    narrow = [node(f"cut{side}", side, f"small_{side}") for side in "ab"]
    document = graph([*wide, *narrow], "x", "small_a small_b", "generic", x=64, a=4096, b=4096, small_a=64, small_b=64)
    plans = received(state, "order.csv", csv_by("best", engine.load(document), reorder=True))
    screen = Screen(state, file=received(state, "fork.json", json.dumps(document)), page="compare", plans=plans)
    assert screen.text("compare-answer").startswith("order.csv needs the least")
    assert "It runs in another order" in screen.text("compare-answer")
    assert "optimal" not in screen.text("strategy-table")


def test_savings_are_stated_against_a_stored_plan(state):
    bare = loaded(residual(length=256))
    naive, best = (engine.plan(bare, Options(strategy=name)) for name in ("naive", "best"))
    screen = Screen(state, file=received(state, "m.tflite", engine.embed(naive, force=True).content), page="compare")
    share = f"{1 - best.peak / naive.peak:.1%}"
    assert next(iter(screen.rows())) == "stored" and screen.drawn("right-map").is_stored
    assert f"{share} less" in text_of(screen.rows()["best"]) and "the same" in text_of(screen.rows()["naive"])
    assert f"({share}) below that of the stored plan" in screen.text("compare-answer")
    assert f"Against the stored plan {share} less" in screen.text("headline")


def test_a_list_with_every_offset_is_a_stored_plan_beside_free_ones(state):
    token = received(state, "theirs.csv", "id,lower,upper,size,offset\na,0,1,100,0\nb,1,2,100,100\nc,2,3,100,200")
    screen = Screen(state, file=token, page="compare")
    assert [sizes_in(screen.rows()[name])[0] for name in ("stored", "best")] == [300, 100]
    assert "Against the stored plan 66.7% less" in screen.text("headline")
    stored = screen.changed(page="smaller", strategy="stored", advise="on")
    assert sizes_in(stored.rows("advice")["Pack with the best strategy"])[:2] == [200, 100]


def test_a_list_without_a_main_space_is_ranked_by_its_ram(state):
    token = received(state, "two.csv", "id,lower,upper,size,space\na,0,1,100,sram\nb,1,2,100,sram\nc,0,1,50,dram")
    screen = Screen(state, file=token, page="compare")
    assert [sizes_in(screen.rows()[name]) for name in ("naive", "best")] == [[250], [150]]


def test_the_blocks_are_those_of_the_plans_in_the_maps(screen):
    said = screen.changed(left="binary", right="max").text("blocks")
    assert "by binary" in said and "by max" in said


def test_an_old_link_to_the_two_maps_opens_them(with_uploads):
    token = with_uploads.query["plans"].split(",")[0]
    old = with_uploads.changed(page="smaller", left="max", right="given", given=token, plans=None)
    assert (old.drawn("left-map").label, old.drawn("right-map").label) == ("max", "mine.csv")


def test_the_short_answer_on_packing_leads_to_the_page(screen):
    smaller = screen.changed(page="smaller", strategy="naive")
    assert "Yes, by packing: best needs" in smaller.text("smaller-answer")
    assert "naive" in smaller.press(smaller.part("smaller-answer"), "Compare strategies").rows()


def test_the_report_has_the_users_rows(with_uploads, state):
    screen = with_uploads.changed(priorities="size * life")
    current = state.plan(screen.frame["plan"])
    report = html_report(current, finished(Visit(state, "", screen.query), current))
    for title in ("naive", "size * life", "mine.csv (2)", "&lt;b&gt;0.csv"):
        assert f"<strong>{title}</strong>" in report
