"""The price of a rewrite, and the bargains that are not taken."""

import json

import pytest

import engine
from engine.deploy.tflite import interpreter
from engine.formats.tflite.file import read_file
from engine.runtimes.tflm.instructions import instructions_of
from engine.runtimes.tflm.libraries.table import LIBRARIES
from engine.transforms.actions import Tally
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.regions import region_of
from engine.transforms.stripes import StripeMode
from tests.transforms.forced import rewriter_for
from tests.transforms.networks import Net, bottleneck, classifier
from workbench.cli import main

COUNTED = ("reference", "cmsis-nn", "cmsis-nn-mve")


@pytest.fixture(autouse=True)
def no_interpreter(monkeypatch):
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)


def in_stripes(kernels, mode, operators=()):
    rewriter = rewriter_for(classifier(48), kernels=kernels, operators=operators)
    cut = Cut(region_of(rewriter.flow, rewriter.passage, 0, 5, 1), StripeMode(*mode), (0, 2, 4, 6, 9, 12), Tally())
    return rewriter.write(actions_of(rewriter, [cut]))


# As the board counted them, with a runtime built by GCC 12 with -O2 and NDEBUG. No rate was fitted to these.
@pytest.mark.parametrize(
    ("mode", "operators", "counted"),
    [
        ((True, True, 0), (), (0.116, 0.065, 0.127)),
        ((False, False, 2), (), (0.517, 0.499, 0.485)),
        ((True, True, 2), "STRIDED_SLICE,CONCATENATION", (0.163, 0.24, 0.401)),
        ((False, False, 0, True), "SLICE,PAD,ADD", (0.483, 0.581, 0.367)),
    ],
)
def test_the_extra_instructions_are_those_of_the_board(mode, operators, counted):
    estimates = [in_stripes(kernels, mode, operators).extra_instructions for kernels in COUNTED]
    assert estimates == pytest.approx(counted, abs=0.05)


@pytest.mark.parametrize(
    ("name", "counted"),
    [
        ("ad01_int8", (1_954_300, 582_500, 150_150)),
        ("kws_ref_model", (43_112_300, 7_845_500, 1_785_500)),
        ("mobilenet_v2_quantized", (3_531_043_850, 812_091_750, 175_655_000)),
    ],
)
def test_whole_public_models(public_data, name, counted):
    file = read_file((public_data / "tflite" / f"{name}.tflite").read_bytes())
    assert [instructions_of(file, kernels) for kernels in COUNTED] == pytest.approx(counted, rel=0.2)


@pytest.mark.parametrize("kernels", LIBRARIES)
def test_copies_have_a_price_with_every_library(kernels):
    assert 0.02 < in_stripes(kernels, (True, True, 0)).extra_instructions < 1


def test_the_command_gives_the_price_of_each_trade_off(tmp_path, capsys):
    (path := tmp_path / "m.tflite").write_bytes(bottleneck())
    command = ["shrink", str(path), "-o", str(tmp_path / "o.tflite"), "--kernels", "cmsis-nn-mve", "--extra-work", "0%"]
    assert main([*command, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["extra_work"] == 0 < summary["extra_instructions"]
    assert summary["added_flash"] == (tmp_path / "o.tflite").stat().st_size - path.stat().st_size
    assert [summary["choices"][0][key] for key in ("extra_instructions", "kernel_flash")] == [0, 0]
    main(command)
    text = capsys.readouterr().out
    assert f"about {summary['extra_instructions']:.0%} more instructions" in text
    assert f"about {summary['kernel_flash']:,} B for the new kernels" in text


def test_a_bad_bargain_is_taken_only_for_a_budget():
    net = Net((1, 12, 12, 2))
    content = net.content(net.mean(net.conv(net.conv(net.input, 18, (1, 1)), 2, (1, 1))))
    result = engine.shrink(engine.load(content))
    least = min(result.choices, key=lambda each: each.ram)
    assert 0 < result.after - least.ram < 500
    assert (result.regions, result.new_operators) == ((), ())
    assert "too little for their price" in result.reason
    assert engine.shrink(engine.load(content), engine.Options(ram=least.ram)).new_operators
