"""What a release has promised: public names, their arguments and attributes and flags. Lists here only grow."""

import dataclasses
import inspect
import pickle
import re
from pathlib import Path

import pytest

import engine
from workbench.cli import main

# Arguments that may be given by position, then those that need their name.
FUNCTIONS = {
    "load": ("path", "dims shapes bounds name"),
    "plan": ("model options", "stop on_progress"),
    "compare": ("model options", "stop plans strategies"),
    "compare_folder": ("folder options", "strategies dims shapes bounds stop"),
    "conflicts_csv": ("plan", ""),
    "verify": ("model plan_file options", "name"),
    "buffer_table": ("plan", ""),
    "node_table": ("plan", ""),
    "buffers_csv": ("plan", ""),
    "nodes_csv": ("plan", ""),
    "embed": ("plan", "force"),
    "run": ("plan", ""),
    "advise": ("model options stop", ""),
    "sweep": ("model dim options stop", "most"),
    "pack": ("lower upper size alignment", "capacity time_limit effort seed"),
    "shrink": ("model options", "stop on_progress"),
    "diff": ("old new options", "max_growth stop"),
}
REQUIRED = {"path", "folder", "model", "plan", "dim", "lower", "upper", "size", "old", "new"}
RECORDS = {
    "Options": "strategy target align capacity time_limit effort seed arena_limit store reorder in_place in_place_ops "
    "pools keep pins external state space_capacities ram extra_work kernels operator_bytes measured_ram",
    "Model": "name path format",
    "Plan": "strategy peak lower_bound proved_bound overhead optimal fits verdict seconds not_counted notes faults "
    "address summary ram",
    "Fault": "rule message tensors space start stop step",
    "Progress": "peak lower_bound plan",
    "Advice": "title changes options peak saving fits ram ram_saving",
    "Sweep": "points largest ram limit plan",
    "Footprint": "total as_given parts runtime kernels version exact unknown failure",
    "SharedPlan": "plans ram adds peak fits verdict summary",
    "Shrunk": "content plan before after extra_work verified fits choices reason summary",
    "Difference": "old new growth tensors operators passed summary",
}
SUMMARY = (
    "strategy target peak lower_bound optimal capacity fits verdict buffers seconds spaces not_counted safe faults "
    "notes proved_bound reordered model ram"
)
PLANNING = (
    "--target --align --dim --shape --bound --store --arena-limit --capacity --time-limit --effort --seed --reorder "
    "--in-place --in-place-op --pool --keep --pin --external --state --ram --kernels --operator-bytes --measured-ram"
)
COMMANDS = {
    "serve": f"{PLANNING} --strategy --port --host --no-browser",
    "plan": f"{PLANNING} --strategy --json --csv --nodes-csv --header --report --table --explain --step --advise "
    "--sweep --sweep-max",
    "compare": f"{PLANNING} --json",
    "check": f"{PLANNING} --json --run",
    "embed": f"{PLANNING} --strategy --json -o --output --force",
    "patch": f"{PLANNING} --strategy --json --base --buffer --batch",
    "query": f"{PLANNING} --strategy --json --device-id --model-id",
    "shrink": f"{PLANNING} --json -o --output --extra-work",
    "diff": f"{PLANNING} --strategy --json --max-growth --markdown",
    "schema": "",
}


@pytest.fixture(scope="module")
def plan():
    return engine.plan(engine.load(Path(__file__).parent / "stored/list_v1.csv"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_the_same_arguments(name):
    positional, named = (each.split() for each in FUNCTIONS[name])
    signature = inspect.signature(getattr(engine, name))
    by_name = {each: each for each in positional + named}
    assert signature.bind(*positional, **{each: each for each in named}).arguments == by_name
    assert signature.bind(**by_name).arguments == by_name
    assert {each.name for each in signature.parameters.values() if each.default is each.empty} <= REQUIRED


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_has_the_same_attributes(name):
    record = getattr(engine, name)
    fields = [field.name for field in dataclasses.fields(record)] if dataclasses.is_dataclass(record) else []
    assert set(RECORDS[name].split()) <= {*dir(record), *fields}


def test_the_errors_keep_their_kinds():
    assert issubclass(engine.InputError, ValueError)
    assert issubclass(engine.UnsafePlanError, RuntimeError)
    error = engine.UnknownSizeError("open", dims=["n"], shapes={"x": "?x3"}, bounds=["y"])
    assert isinstance(error, engine.InputError)
    assert (error.dims, error.shapes, error.bounds) == (("n",), {"x": "?x3"}, ("y",))


def test_a_star_import_gives_every_name():
    assert {*FUNCTIONS, *RECORDS, "InputError", "UnknownSizeError", "UnsafePlanError"} <= set(engine.__all__)


def test_the_summary_keeps_its_keys(plan):
    assert set(SUMMARY.split()) <= plan.summary().keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert set(COMMANDS[command].split()) <= set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", capsys.readouterr().out))


@pytest.mark.parametrize("sample", ["tiny.json", "above_the_bound.csv", "camera_int8.tflite"])
def test_a_plan_can_be_sent_to_another_process(sample, monkeypatch):
    monkeypatch.setattr("engine.ir.source.MOST_IN_MEMORY", 0)
    plan = engine.plan(engine.load(Path(__file__).parents[1] / "sample_graphs" / sample))
    assert pickle.loads(pickle.dumps(plan)).summary() == plan.summary()
