"""The shared cases: small inputs with known answers, each held through the command."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from workbench.cli import main


class Command:
    """`memplan` on one file. A run gives the exit status, and the JSON or else the error."""

    def __init__(self, path, arguments, folder, capsys):
        self.path, self.arguments, self.folder, self.capsys = path, arguments, folder, capsys

    def run(self, command, *options):
        status = main([command, str(self.path), *self.arguments, *map(str, options), "--json"])
        out, err = self.capsys.readouterr()
        return status, err if status == 2 else json.loads(out)

    def plan(self, *options):
        status, result = self.run("plan", *options)
        assert status == 0, result
        return result

    def bytes_of(self, tensor):
        self.plan("--nodes-csv", nodes := self.folder / "nodes.csv")
        row = next(row for row in csv.DictReader(nodes.read_text().splitlines()) if row["tensor"] == tensor)
        return range(int(row["offset"]), int(row["offset"]) + int(row["size"]))


def has_room_or_asks(command, value):
    status, result = command.run("plan")
    return "--bound" in result if status == 2 else len(command.bytes_of(value[0])) >= value[1]


def are_apart(command, names):
    first, second = map(command.bytes_of, names)
    return first.stop <= second.start or second.stop <= first.start


def is_refused(command, _):
    status, message = command.run("plan")
    return status == 2 and command.path.name in message


CHECKS = {
    "peak": lambda command, value: command.plan()["peak"] == value,
    "peak_at_least": lambda command, value: command.plan()["peak"] >= value,
    "tensor_size": lambda command, value: len(command.bytes_of(value[0])) == value[1],
    "room_or_refused": has_room_or_asks,
    "apart": are_apart,
    "refused": is_refused,
    "noted": lambda command, names: any(all(repr(name) in note for name in names) for note in command.plan()["notes"]),
}


@pytest.fixture
def entries(cases):
    return json.loads((cases / "cases.json").read_text())


@pytest.fixture
def on(cases, tmp_path, capsys):
    return lambda name, *arguments: Command(cases / name, arguments, tmp_path, capsys)


def test_every_entry_is_checked_here(entries):
    assert {entry["check"] for entry in entries} == {*CHECKS, "embed_runs"}


@pytest.mark.parametrize("check", CHECKS)
def test_the_entries_hold(entries, on, check):
    for entry in (entry for entry in entries if entry["check"] == check):
        assert CHECKS[check](on(entry["file"], *entry["args"]), entry["value"]), f"{entry['file']}: {entry['why']}"


@pytest.mark.parametrize("hides_interpreter", [False, True])
def test_an_embedded_model_gives_the_same_outputs(entries, on, tflite_micro, tmp_path, monkeypatch, hides_interpreter):
    for entry in (entry for entry in entries if entry["check"] == "embed_runs"):
        command, output = on(entry["file"], *entry["args"]), tmp_path / "embedded.tflite"
        with monkeypatch.context() as patch:
            if hides_interpreter:
                patch.setitem(sys.modules, "tflite_micro", None)
            assert command.run("embed", "-o", output)[0] == 0
        before, after = (tflite_micro.run("reference", path.read_bytes(), runs=3) for path in (command.path, output))
        assert after["outputs"] == before["outputs"]


def test_a_stored_copy_of_a_variable_may_later_lack_its_source(on, tmp_path):
    for name in ("store_source1.json", "store_source2.json"):
        assert on(name).plan("--store", tmp_path / "store.json")["safe"]


def test_a_list_without_the_main_space_meets_no_small_budget(on):
    command = on("two_spaces.csv")
    assert not command.plan()["optimal"]
    assert [command.run("plan", option, "1KiB")[0] for option in ("--capacity", "--arena-limit", "--ram")] == [2, 2, 1]


@pytest.mark.parametrize("group", ["verdicts", "onnx", "firmware", "compilers"])
def test_the_commands_end_as_stated(group, cases, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(cases, tmp_path / "cases"))
    wrong = []
    for entry in json.loads(Path("commands.json").read_text())[group]:
        for earlier in Path().glob("out.*"):
            earlier.unlink()
        status, text = main(entry["run"].split()), "".join(capsys.readouterr())
        holds = (
            status in entry["exit"]
            and all(words in text for words in entry.get("says", ()))
            and not any(words in text for words in entry.get("never", ()))
            and not ("absent" in entry and Path(entry["absent"]).exists())
        )
        if not holds:
            wrong.append(f"{entry['run']}: status {status}")
    assert wrong == []


def test_shrinking_says_which_other_kernels_cannot_run_the_result(on, tmp_path):
    _, result = on("s3_shrink_softmax.tflite").run("shrink", "-o", tmp_path / "small.tflite")
    assert any("cannot run with the esp32s3 kernels" in note for note in result["notes"])
