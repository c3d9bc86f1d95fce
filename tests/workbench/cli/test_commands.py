import csv
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from engine.packing.table import STRATEGIES
from tests.formats.onnx.models import save
from tests.graphs import graph, node
from workbench.cli import main

pytestmark = pytest.mark.usefixtures("among_samples")


def rewrite(path, change):
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    columns = list(rows[0])
    change(rows)
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


def test_plan_prints_one_object(memplan):
    result = memplan("plan tiny.json --json")
    expected = {"strategy": "best", "peak": 131072, "lower_bound": 131072, "optimal": True, "fits": None, "buffers": 6}
    assert expected.items() <= result.items()
    assert result["spaces"]["weights"]["peak"] == 1728
    assert result["not_counted"] == []


def test_compare_lists_every_strategy(memplan):
    peaks = {row["strategy"]: row["peak"] for row in memplan("compare block_reuse.json --json")}
    assert list(peaks) == list(STRATEGIES)
    assert (peaks["binary"], peaks["max"]) == (10752, 13824)
    assert "13,824" in memplan("compare block_reuse.json")


@pytest.mark.parametrize(
    ("options", "status", "verdict", "words"),
    [
        ("--capacity 6KiB", 0, "fits", "It fits, with 0 bytes to spare"),
        ("--capacity 5KiB", 1, "impossible", "proved impossible"),
        ("--capacity 6KiB --strategy naive", 1, "not found", "one may exist"),
    ],
)
def test_the_three_verdicts(memplan, options, status, verdict, words):
    assert memplan(f"plan above_the_bound.csv {options} --json", status)["verdict"] == verdict
    assert words in memplan(f"plan above_the_bound.csv {options}", status)


def test_target_and_alignment(memplan):
    assert memplan("plan tiny.json --target ascend --json")["peak"] == 2 * 66048 + 12800 + 16896
    assert memplan("plan block_reuse.json --target generic --align 1 --json")["peak"] == 9216


@pytest.mark.parametrize(("option", "column"), [("--csv", "id"), ("--nodes-csv", "tensor")])
def test_check_accepts_an_export_and_rejects_it_once_damaged(memplan, option, column):
    memplan(f"plan tiny.json {option} plan.csv")
    assert "passed" in memplan("check tiny.json plan.csv")
    rewrite("plan.csv", lambda rows: [row.update(offset=0) for row in rows if row[column] in ("a", "b")])
    assert "'a' and 'b' share bytes [0, 65,536) of main at step 1" in memplan("check tiny.json plan.csv", 1)


@pytest.mark.parametrize(
    ("option", "change", "words"),
    [
        ("--csv", lambda rows: rows.pop(1), "no offset"),
        ("--csv", lambda rows: rows[1].update(id="stranger"), "which the model does not have"),
        ("--csv", lambda rows: rows[1].update(size=1), "but it needs"),
        ("--csv", lambda rows: rows[1].update(space="p2p"), "belongs in 'main'"),
        (
            "--nodes-csv",
            lambda rows: next(row for row in rows if row["node"] == "count").update(offset=2**20),
            "an earlier line has it at",
        ),
        ("--nodes-csv", lambda rows: rows.pop(0), "zeroed"),
    ],
)
def test_check_trusts_nothing_in_the_plan(memplan, option, change, words):
    memplan(f"plan atomic.json {option} plan.csv")
    rewrite("plan.csv", change)
    assert words in memplan("check atomic.json plan.csv", 1)


def test_check_says_when_only_the_in_place_flag_is_missing(memplan):
    memplan("plan tiny.json --in-place --csv plan.csv")
    assert "With --in-place, this plan passes." in memplan("check tiny.json plan.csv", 1)


def test_a_stale_embedded_plan_is_not_taken_for_none(memplan, tmp_path):
    save(tmp_path, "g (float[n] x) => (float[n] y) { y = Relu(x) }")
    memplan("embed model.onnx --dim n=4 -o planned.onnx")
    assert "made for other sizes" in memplan("check planned.onnx --dim n=400 --run", 2)


def test_velas_plan_is_not_proved_impossible(memplan, public_data):
    result = memplan(f"plan {public_data}/tflite/person_detect_vela.tflite --capacity 100KiB --json", 1)
    assert (result["verdict"], result["optimal"]) == ("not found", False)
    assert "Vela's plan of 74,464 bytes" in result["notes"][0]


def test_embed_holds_the_measured_head_against_the_capacity(public_data, capsys):
    pytest.importorskip("tflite_micro")
    assert main(f"embed {public_data}/tflite/trained_lstm_int8.tflite --capacity 1400 -o out.tflite".split()) == 1
    assert "1,536 bytes" in capsys.readouterr().err
    assert not Path("out.tflite").exists()


def test_the_header_says_which_sizes_it_is_for(memplan):
    memplan("plan open_dimension.json --dim batch=3 --pool sram --header plan.h")
    header = Path("plan.h").read_text()
    assert "Only for batch = 3." in header
    assert "ARENA_SIZE" not in header


def test_a_solved_list_checks_by_itself(memplan):
    memplan("plan above_the_bound.csv --csv solved.csv")
    assert Path("solved.csv").read_text().startswith("id,lower,upper,size,offset,space\n")
    memplan("check solved.csv")
    memplan("check solved.csv --capacity 1", 1)
    rewrite("solved.csv", lambda rows: [row.update(offset=0) for row in rows])
    memplan("check solved.csv", 1)


def test_the_store_carries_variables_from_graph_to_graph(memplan):
    memplan("plan variables_init.json --store store.json")
    table = memplan("plan variables_train.json --store store.json --table variables --csv plan.csv --json")["variables"]
    assert [(row["name"], row["offset"]) for row in table[:2]] == [("w", 0), ("b", 5120)]
    memplan("check variables_train.json plan.csv --store store.json")
    memplan("plan variables_train.json --csv alone.csv")
    assert "but the store has it at" in memplan("check variables_train.json alone.csv --store store.json", 1)


def test_tables_are_printed_or_written(memplan):
    assert "zero_gradients" in memplan("plan atomic.json --table cleans --table addresses=table.csv")
    assert Path("table.csv").read_text().splitlines()[1].startswith("input,0,x,main,")


def test_patch_and_query(memplan):
    buffers = "--buffer image=0x1000:1024 --buffer labels=1:512 --buffer scores=2:512 --buffer loss=3:32"
    patches = memplan(f"patch zero_copy.json {buffers} --json")["patches"]
    assert [(each["action"], each["address"]) for each in patches[:2]] == [("patch", 4096), ("patch", 4608)]
    assert patches[2]["action"] == "copy in"
    assert memplan("query hybrid.json model --json")["all_arenas"] == 9216 + 5120
    assert memplan("query hybrid.json node nobody --json", 1) is None


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("plan gone.json", "gone.json: cannot be read"),
        ("plan .", "a folder"),
        ("plan __init__.py", "names no known format"),
        ("plan open_dimension.json", "open_dimension.json: tensor 'x' has an open dimension; give --dim batch=N"),
        ("plan open_dimension.json --dim batch=1 --dim batch=2", "given twice"),
        ("plan open_dimension.json --dim batch", "NAME=VALUE"),
        ("plan open_dimension.json --dim batch=-1", "not a whole number"),
        ("plan tiny.json --strategy fast", "invalid choice"),
        ("plan tiny.json --capacity lots", "not a size"),
        ("plan tiny.json --align 0", "--align must be"),
        ("plan tiny.json --time-limit nan", "--time-limit must be"),
        ("plan tiny.json --csv ./tiny.json", "never overwritten"),
        ("plan tiny.json --csv a.csv --nodes-csv a.csv", "two outputs"),
        ("plan tiny.json --csv a.csv --nodes-csv nowhere/b.csv", "no such folder"),
        ("plan tiny.json --table adresses", "did you mean 'addresses'"),
        ("plan tiny.json --in-place --in-place-op RELU=none", "the model spells this operator 'Relu'"),
        ("plan tiny.json --in-place --in-place-op Rleu=none", "did you mean 'Relu'"),
        ("check tiny.json", "stores no offsets"),
        ("check tiny.json unet.json", "unet.json: line 1: the header lacks"),
        ("check tiny.json --run", "needs an ONNX or TensorFlow Lite model"),
        ("embed tiny.json -o out.json", "cannot be embedded"),
    ],
)
def test_bad_usage_gets_one_message_and_writes_nothing(memplan, command, words):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    message = memplan(command, 2)
    assert words in message
    assert message.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize(("name", "size"), [("huge.json", 2**29 + 1), ("huge.onnx", 2**31 + 1)])
def test_a_file_past_the_limit_is_refused(memplan, name, size):
    with Path(name).open("wb") as file:
        file.truncate(size)
    assert f"exceed the limit of {size - 1:,}" in memplan(f"plan {name}", 2)
    Path(name).unlink()


def test_a_link_to_the_input_is_not_overwritten_either(memplan):
    os.link("tiny.json", "twin.csv")
    assert "never overwritten" in memplan("plan tiny.json --csv twin.csv", 2)


def test_a_failed_write_leaves_every_output_as_it_was(memplan, monkeypatch):
    Path("a.csv").write_text("old")
    really_open, drafts = Path.open, []

    def fill_the_disk(path, mode="r", *more, **named):
        file = really_open(path, mode, *more, **named)
        if mode == "wb":
            drafts.append(path)
            if len(drafts) == 2:
                file.close()
                raise OSError(28, "No space left on device")
        return file

    monkeypatch.setattr(Path, "open", fill_the_disk)
    assert "b.csv: cannot be written: No space left" in memplan("plan tiny.json --csv a.csv --nodes-csv b.csv", 2)
    assert (Path("a.csv").read_text(), list(Path().glob(".memplan*")), Path("b.csv").exists()) == ("old", [], False)


def test_a_command_on_a_graph_imports_no_heavy_library():
    script = (
        "import sys; from workbench.cli import main;"
        "main('plan tiny.json --csv p.csv'.split()); main('check tiny.json p.csv'.split());"
        "sys.exit(' '.join({'pandas', 'dash', 'onnx', 'networkx'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


def in_a_process(command, **streams):
    return subprocess.Popen(
        [sys.executable, "-m", "memplan", *command.split()], stderr=subprocess.PIPE, text=True, **streams
    )


def test_commands_that_share_a_store_lose_no_slot():
    for name in "abc":
        variable = {name: {"size": 64, "kind": "variable"}}
        Path(f"{name}.json").write_text(json.dumps(graph([node("n", name)], **variable) | {"name": name}))
    running = [in_a_process(f"plan {name}.json --store store.json", stdout=subprocess.DEVNULL) for name in "abc"]
    assert [each.communicate()[1] for each in running] == ["", "", ""]
    slots = json.loads(Path("store.json").read_text())["slots"]
    assert (sorted(slot["name"] for slot in slots), len({slot["offset"] for slot in slots})) == (["a", "b", "c"], 3)


def test_the_store_is_written_before_the_plans(memplan, monkeypatch):
    replace, replaced = Path.replace, []
    monkeypatch.setattr(Path, "replace", lambda draft, path: replaced.append(replace(draft, path).name))
    memplan("plan variables_init.json --csv plan.csv --table variables=table.csv --store store.json")
    assert replaced == ["store.json", "table.csv", "plan.csv"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_gets_a_message():
    with Path("/dev/full").open("w") as full, in_a_process("plan tiny.json", stdout=full) as process:
        message = process.communicate()[1]
    assert (process.returncode, message) == (
        2,
        "memplan: error: standard output cannot be written: No space left on device\n",
    )


def test_an_interrupt_that_a_library_turns_into_another_error_is_still_an_interrupt(monkeypatch, capsys):
    def load_a_library(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr("engine.planning.loading.load", load_a_library)
    assert (main(["plan", "tiny.json"]), capsys.readouterr().err) == (130, "memplan: interrupted\n")


def test_the_ram_budget_judges_all_memory(memplan):
    result = memplan("plan tiny.json --ram 132799 --capacity 1M --json", 1)
    assert (result["fits"], result["ram"]["total"], result["ram"]["parts"]["weights"]) == (False, 132800, 1728)
    assert "verdict      It fits, with 0 bytes to spare" in memplan("plan tiny.json --ram 132,800")


def test_a_budget_for_each_space(memplan):
    Path("two.csv").write_text("id,lower,upper,size,space\na,0,2,100,sram\nb,0,1,700,dram\n")
    assert "--capacity sram=SIZE gives a space its own budget" in memplan("plan two.csv --capacity 1KiB", 2)
    assert "For space sram it needs 100 bytes" in memplan("plan two.csv --capacity sram=99 --capacity dram=1K", 1)
    assert "optimal" not in memplan("plan two.csv")


def test_several_models_in_one_command(memplan):
    result = memplan("plan tiny.json --dim batch=2*n open_dimension.json --dim n=1 --header all.h --json")
    assert [model["peak"] for model in result["models"]] == [131072, 8320]
    assert result["ram"]["total"] == 131072 + 1728 + 813056
    assert "MEMPLAN_OPEN_DIMENSION_ARENA_SIZE 8320u" in Path("all.h").read_text()
    assert "--csv applies to one model" in memplan("plan tiny.json unet.json --csv plan.csv", 2)


def test_diff_is_a_gate(memplan):
    result = memplan("diff tiny.json unet.json --json")
    assert result["growth"] == result["new"]["ram"]["total"] - result["old"]["ram"]["total"] > 0
    assert "EXCEEDED" in memplan("diff tiny.json unet.json --max-growth 5%", 1)
    assert "kept" in memplan("diff unet.json tiny.json --max-growth 0")


def test_names_stay_text_in_markdown(memplan):
    name = "a|b <img> [x](y) @team"
    for file, size in (("old.json", 64), ("new.json", 128)):
        Path(file).write_text(json.dumps(graph([{"name": "n", "outputs": [name]}], **{name: size})))
    assert "| a\\|b \\<img\\> \\[x\\](y) @\u200bteam |  | 64 | 128 | +64 | yes |" in memplan(
        "diff old.json new.json --markdown"
    )


def test_a_hint_can_be_pasted_into_a_shell(memplan):
    tensor = {"shape": ["past + new", "it's"], "dtype": "int8"}
    Path("odd.json").write_text(json.dumps(graph([node("n", "x")], "x", x=tensor)))
    words = shlex.split(memplan("plan odd.json", 2).partition("; give ")[2].replace("=N", "=2"))
    assert main(["plan", "odd.json", *words]) == 0


def test_compare_shows_every_space_that_was_packed(memplan):
    Path("two.csv").write_text("id,lower,upper,size,space\na,0,1,100,sram\nb,1,2,50,sram\nc,0,1,700,dram\n")
    head, names, naive, *_, best = memplan("compare two.csv").splitlines()
    assert "lower bound 100 B in sram and 700 B in dram" in head
    assert [line.split()[:3] for line in (names, naive, best)] == [
        ["strategy", "sram", "dram"],
        ["naive", "150", "700"],
        ["best", "100", "700"],
    ]


def test_a_gate_says_what_it_does_not_know(memplan):
    text = memplan("diff tiny.json hybrid.json --max-growth 0")
    assert "to at least" in text and "kept, by what is known" in text


def test_an_estimate_that_misses_the_budget_is_no_proof(memplan, tmp_path):
    save(tmp_path, "g (float[1000] x) => (float[1000] y) { y = Relu(x) }")
    assert memplan("plan model.onnx --ram 10MiB --json", 1)["verdict"] == "not found"
    assert "does not fit, by an estimated" in memplan("plan model.onnx --ram 10MiB", 1)
