"""`memplan compare` with the user's own plans and priorities, and on a folder."""

import csv
import shutil
import threading
from pathlib import Path

import pytest

import engine

pytestmark = pytest.mark.usefixtures("among_samples")

CHAIN = "id,lower,upper,size\na,0,2,100\nb,1,3,100\nc,2,4,100\n"
STORED = "id,lower,upper,size,offset\na,0,1,100,0\nb,1,2,100,100\n"


@pytest.fixture
def folder():
    Path("models/more").mkdir(parents=True)
    Path("models/chain.csv").write_text(CHAIN)
    Path("models/more/=stored.csv").write_text(STORED)
    Path("models/broken.json").write_text("{")
    for ignored in ("README.md", "._chain.csv"):
        Path("models", ignored).write_text("?")


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_plans_and_priorities_are_rows_under_their_own_names(memplan):
    memplan("plan streams.json --strategy max --csv mine.csv --nodes-csv nodes.csv")
    rows = memplan(
        "compare streams.json mine.csv --priority size*life nodes.csv --priority -lower --json --csv out.csv"
    )
    peaks = {row["strategy"]: row["peak"] for row in rows}
    assert list(peaks)[-4:] == ["mine.csv", "nodes.csv", "size*life", "-lower"]
    assert peaks["mine.csv"] == peaks["nodes.csv"] == peaks["max"]
    assert peaks["-lower"] == memplan("plan streams.json --priority -lower --json")["peak"]
    assert [int(row["peak"]) for row in rows_of("out.csv")] == list(peaks.values())


def test_bad_input_is_named(memplan):
    assert "absent.csv: cannot be read" in memplan("compare tiny.json absent.csv", 2)
    assert "--priority 'size**2' is not arithmetic" in memplan("compare tiny.json --priority size**2", 2)
    assert "divides by zero" in memplan("compare tiny.json --priority size/0", 2)
    memplan("plan tiny.json --csv mine.csv")
    assert "never overwritten" in memplan("compare tiny.json mine.csv --csv mine.csv", 2)


def test_plan_says_first_that_all_is_pinned(memplan):
    Path("stored.csv").write_text(STORED)
    assert memplan("plan stored.csv").splitlines()[1].split()[0] == "pinned"
    assert memplan("plan stored.csv --replan --csv new.csv --json")["peak"] == 100
    assert memplan("check stored.csv new.csv --json")["peak"] == 100
    assert memplan("check stored.csv --replan --json")["peak"] == 200
    assert "pinned" not in memplan("plan above_the_bound.csv")


def test_a_folder_gives_each_strategys_overheads_and_wins(memplan, folder):
    rows = {row["strategy"]: row for row in memplan("compare models --priority life --json --csv table.csv")}
    naive, life, stored = rows["naive"], rows["life"], rows["stored"]
    assert (naive["mean_overhead"], naive["worst_overhead"], naive["worst_model"]) == (0.75, 1.0, "more/=stored.csv")
    assert (naive["wins"], life["wins"], life["mean_overhead"], life["mean_saving"]) == (0, 2, 0, 0.5)
    assert (naive["models"], stored["models"], stored["worst_overhead"]) == (2, 1, 1.0)
    assert naive["seconds"] == sum(each["seconds"] for each in naive["results"]) > 0
    assert [cause.split(":")[0] for cause in naive["left_out"]] == ["broken.json"]
    assert {row["strategy"]: int(row["wins"]) for row in rows_of("table.csv")} == {
        name: row["wins"] for name, row in rows.items()
    }


def test_the_text_of_a_folder_says_what_is_left_out(memplan, folder):
    shutil.copy("open_dimension.json", "models")
    text = memplan("compare models --results-csv results.csv")
    assert "2 models; 2 files left out" in text and "give --dim batch=N" in text
    assert len(rows_of("results.csv")) == 17
    assert "3 models; 1 file left out" in memplan("compare models --dim batch=2")


def test_a_budget_must_be_met_on_every_model_of_a_folder(memplan, folder):
    assert {row["strategy"]: row["fits"] for row in memplan("compare models --capacity 200 --json")}["naive"] == 1
    memplan("compare models --capacity 100", 1)


def test_a_folder_refuses_what_makes_no_sense(memplan, folder):
    Path("empty").mkdir()
    assert "empty: it holds no file that ends in" in memplan("compare empty", 2)
    assert "a plan belongs to one model" in memplan("compare models above_the_bound.csv", 2)
    assert "never overwritten" in memplan("compare models --csv models/chain.csv", 2)
    assert "no model in it can be compared" in memplan("compare models --reorder", 2)


def test_a_failing_strategy_wins_nothing(folder):
    *_, zeros, stored = engine.compare_folder("models", strategies=[lambda problem: [0] * len(problem)]).rows
    assert (stored.strategy, zeros.failures, zeros.wins, zeros.worst_overhead) == ("stored", 1, 1, 0)


def test_a_stopped_folder_keeps_only_whole_models(folder):
    stop = threading.Event()
    standings = engine.compare_folder("models", stop=stop, on_model=lambda done, count, name: done == 2 and stop.set())
    assert (standings.models, standings.not_reached) == (["chain.csv"], 1)


def test_every_space_counts(memplan):
    Path("two").mkdir()
    Path("two/m.csv").write_text("id,lower,upper,size,space\na,0,1,100,main\nb,0,1,50,p2p\nc,1,2,50,p2p\n")
    naive, *_, best = memplan("compare two --json")
    assert (naive["wins"], naive["results"][0]["peak"], best["wins"], best["results"][0]["peak"]) == (0, 200, 1, 150)
    assert ["optimal" in line for line in memplan("compare two/m.csv").splitlines()[2:]] == [False] + 7 * [True]


def test_a_priority_without_a_value_costs_a_folder_no_model(memplan, folder):
    rows = {row["strategy"]: row for row in memplan("compare models --priority size/lower --priority life --json")}
    assert (rows["size/lower"]["failures"], rows["life"]["wins"], rows["naive"]["models"]) == (2, 2, 2)


def test_a_folder_counts_no_plan_and_no_empty_model(memplan, folder):
    memplan("plan three_streams.json --csv models/mine.csv")
    Path("models/nothing.csv").write_text("id,lower,upper,size\na,0,1,0\n")
    text = memplan("compare models --dim bacth=1")
    assert "2 models; 3 files left out" in text and "no model takes a size for 'bacth'" in text
    assert "mine.csv: this is the plan of a graph" in text and "nothing.csv: it has no buffer" in text


def test_a_saving_that_is_not_like_for_like_says_so(memplan, folder):
    assert "not all a saving" in memplan("compare models/more/=stored.csv --external a")
    assert "no saving counted: more/=stored.csv" in memplan("compare models --external a")
    Path("reused.csv").write_text(STORED.replace("100,100", "100,0"))
    assert "for which it was not made" in memplan("compare reused.csv --keep a")


def test_a_note_on_some_rows_names_them(memplan):
    memplan("plan unet.json --csv mine.csv")
    assert "mine.csv: No node works in place." in memplan("compare unet.json mine.csv --in-place")
