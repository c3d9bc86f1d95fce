import json
import threading
from itertools import pairwise

import pytest

import engine
from engine.deploy.tflite import interpreter
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import FileOperator, read_file
from engine.transforms.shrinking import smallest_choice
from engine.transforms.tflite import assembly, comparison
from tests.board import KERNELS
from tests.transforms.networks import Net, RandomNet, bottleneck
from workbench.cli import main

SMALL = bottleneck()


@pytest.fixture
def no_interpreter(monkeypatch):
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)


@pytest.fixture(scope="module")
def progress():
    return []


@pytest.fixture(scope="module")
def smallest(progress):
    return engine.shrink(engine.load(SMALL), on_progress=progress.append)


def shrunk(content=SMALL, stop=None, **options):
    return engine.shrink(engine.load(content), engine.Options(**options), stop=stop)


def test_the_figures_are_those_of_the_files(smallest):
    assert smallest.before == engine.plan(engine.load(SMALL)).ram.as_given
    assert smallest.after == engine.verify(engine.load(smallest.content)).ram.total < 0.75 * smallest.before
    assert smallest.added_flash == len(smallest.content) - len(SMALL)
    assert smallest.extra_work <= 0.1
    assert smallest.fits is None
    assert smallest.verified == interpreter.is_installed()
    used = [{each.op for each in read_file(content).subgraphs[0].operators} for content in (smallest.content, SMALL)]
    assert set(smallest.new_operators) == used[0] - used[1]


def test_each_new_tensor_leads_back_to_an_original_one(smallest):
    old, new = (engine.load(content).content.tensors for content in (SMALL, smallest.content))
    added = {name for name, tensor in new.items() if name not in old and tensor.kind == "activation"}
    assert added
    assert all(smallest.origins[name].tensor in old for name in added)


def test_choices_trade_ram_for_cost_and_are_reported_as_they_are_found(smallest, progress):
    choices = [*smallest.choices, smallest.choice]
    assert len(choices) > 2
    for cheap, dear in pairwise(choices):
        assert cheap.ram > dear.ram
        assert (cheap.extra_work, cheap.copied) <= (dear.extra_work, dear.copied)
    assert (progress[0].best.regions, progress[-1].best.ram) == ((), smallest.after)


def test_another_choice_can_be_built(smallest, no_interpreter):
    other = smallest.choices[-1].build()
    assert engine.verify(engine.load(other.content)).ram.total == other.after == smallest.choices[-1].ram
    assert not other.verified
    assert "not installed" in other.verification


def test_a_budget_takes_the_cheapest_rewrite_that_fits(smallest, no_interpreter):
    middle = smallest.choices[-1]
    result = shrunk(ram=middle.ram)
    assert result.fits
    assert smallest.after < result.after <= middle.ram
    assert (result.extra_work, result.copied) <= (middle.extra_work, middle.copied)
    assert shrunk(ram=smallest.before).regions == ()


def test_options_that_would_make_it_larger_are_refused():
    with pytest.raises(engine.InputError, match="the file as it is only") as refusal:
        shrunk(strategy="naive")
    assert refusal.value.remedy is None


def test_stopping_gives_the_best_so_far(no_interpreter):
    stop, seen = threading.Event(), []

    def on_progress(progress):
        seen.append(progress.best.ram)
        if progress.best.regions:
            stop.set()

    result = engine.shrink(engine.load(SMALL), stop=stop, on_progress=on_progress)
    assert result.after <= seen[-1] < result.before


def test_an_operator_that_is_not_understood_stays_and_is_named(no_interpreter):
    net = Net((1, 16, 16, 2))
    wide, same = net.conv(net.input, 16), net.activation((1, 16, 16, 16))
    net.operators.append(FileOperator("Mystery", (wide,), (same,), is_custom=True))
    result = shrunk(net.content(net.mean(same)), ram="1MiB")
    assert (result.regions, result.fits) == ((), None)
    assert "Mystery" in result.reason


def test_inputs_outputs_signatures_and_metadata_stay(no_interpreter):
    file = read_file(SMALL)
    (source,), (result,) = file.subgraphs[0].inputs, file.subgraphs[0].outputs
    ends = {"inputs": [{"name": "in", "tensor_index": source}], "outputs": [{"name": "out", "tensor_index": result}]}
    signature = {"signature_key": "run", "subgraph_index": 0, **ends}
    new = read_file(
        shrunk(write_file(file._replace(metadata={"a": b"b"}, rest={"signature_defs": [signature]}))).content
    )
    main_graph, (signature,) = new.subgraphs[0], new.rest["signature_defs"]
    assert [new.tensors[each] for each in main_graph.inputs + main_graph.outputs] == [
        file.tensors[source],
        file.tensors[result],
    ]
    assert [signature[each][0]["tensor_index"] for each in ends] == [*main_graph.inputs, *main_graph.outputs]
    assert new.metadata == {"a": b"b"}


@pytest.mark.skipif(not interpreter.is_installed(), reason="the TFLite Micro interpreter is not installed")
@pytest.mark.parametrize("enough_work", [1, 10**9], ids=["the original runs early", "all run together"])
def test_a_wrong_rewrite_is_withheld(monkeypatch, enough_work):
    monkeypatch.setattr(comparison, "ENOUGH_WORK", enough_work)
    real = assembly.Assembly._copy

    def reversed_join(self, op, inputs, output, **options):
        return real(self, op, inputs[::-1] if op == "CONCATENATION" else inputs, output, **options)

    monkeypatch.setattr(assembly.Assembly, "_copy", reversed_join)
    result = shrunk(effort=0.05)
    assert result.verified
    assert "CONCATENATION" not in {each.op for each in read_file(result.content).subgraphs[0].operators}
    assert any("does not give the original's results" in note for note in result.notes)


@pytest.mark.parametrize("kernels", KERNELS)
def test_random_networks_run_on_the_board_in_exactly_the_stated_arena(tflite_micro, kernels):
    content = RandomNet(20 + KERNELS.index(kernels)).model()
    choice = smallest_choice(engine.load(content), engine.Options(kernels=kernels, effort=0.03))
    small, original = choice.plan.model.source.content, tflite_micro.run(kernels, content)
    assert choice.ram < engine.plan(engine.load(content), engine.Options(kernels=kernels)).ram.as_given
    assert tflite_micro.run(kernels, small, arena=choice.ram)["outputs"] == original["outputs"]
    if tflite_micro.is_board:
        assert tflite_micro.run(kernels, small, arena=choice.ram - 16) is None


@pytest.mark.parametrize(
    ("name", "most"), [("vww_96_int8", 65_536), ("pretrainedResnet_quant", 41_220), ("person_detect", 67_684)]
)
def test_public_models(public_data, name, most):
    assert smallest_choice(engine.load(public_data / "tflite" / f"{name}.tflite")).ram <= most


def test_the_command_writes_an_array_or_says_what_is_in_the_way(tmp_path, capsys, smallest, no_interpreter):
    (tmp_path / "m.tflite").write_bytes(SMALL)
    command = ["shrink", str(tmp_path / "m.tflite"), "-o", str(tmp_path / "small.cc")]
    assert main([*command, "--ram", "1KiB"]) == 1
    text = capsys.readouterr().out
    assert f"({smallest.after - 1024:,} bytes) too large" in text
    assert "in the way" in text
    assert not (tmp_path / "small.cc").exists()
    assert main([*command, "--extra-work", "0%", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["extra_work"], summary["verified"], summary["fits"]) == (0, False, None)
    assert str(summary["after"]) in (tmp_path / "small.h").read_text()
    assert engine.verify(engine.load(tmp_path / "small.cc")).ram.total == summary["after"] < summary["before"]


def test_a_graph_without_operators_to_rewrite_is_refused():
    with pytest.raises(engine.InputError, match="cannot be shrunk"):
        engine.shrink(
            engine.load({"version": 1, "inputs": ["x"], "outputs": ["x"], "tensors": {"x": {"size": 4}}, "nodes": []})
        )


@pytest.mark.parametrize("budget", [[], ["--ram", "1MiB"]])
def test_a_model_that_cannot_run_is_not_shrunk(tmp_path, capsys, budget):
    net = Net((1, 16, 16, 2))
    wide, same = net.conv(net.input, 16), net.activation((1, 16, 16, 16))
    net.operators.append(FileOperator("FlexErf", (wide,), (same,), is_custom=True))
    (path := tmp_path / "m.tflite").write_bytes(net.content(net.mean(same)))
    assert main(["shrink", str(path), "-o", str(tmp_path / "small.tflite"), "--json", *budget]) == 1
    judgement = json.loads(capsys.readouterr().out)["judgement"]
    assert (judgement["outcome"], "FlexErf" in judgement["reason"]) == ("cannot run", True)
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(engine.InputError, match="FlexErf"):
        engine.shrink(engine.load(path))


def test_a_model_is_not_rewritten_for_compiled_code():
    with pytest.raises(engine.InputError, match="already runs by rows") as caught:
        engine.shrink(engine.load(SMALL), engine.Options(runtime="compiled"))
    assert caught.value.option == "runtime"


@pytest.mark.parametrize("align", [32, 64, 256, 1024])
def test_a_larger_alignment_gives_a_file_that_passes_its_check(no_interpreter, align):
    result = shrunk(align=align)
    assert result.after < result.before
    assert not engine.verify(engine.load(result.content), options=engine.Options(align=align)).faults
