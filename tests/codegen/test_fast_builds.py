"""The dsp and helium kernels in users' builds: a quick share of `compiled-board` and `compiled-builds`."""

from collections import Counter
from functools import cache

import pytest

from engine.deploy.compiled.agreement import agreement
from engine.formats.tflite.file import read_file
from tests.codegen.board.emulator import needs_board, run_on_board
from tests.codegen.board.trial import run_board_trial
from tests.codegen.drafts import RELU, RandomDraft
from tests.codegen.networks.strained import strained_network
from tests.codegen.networks.trial import runs_and_results
from tests.codegen.running import code_of, plan_of
from tests.codegen.test_builds import require
from tests.codegen.toolchains import Build, write_code

pytestmark = needs_board
STACK = 1024


@cache
def classifier(kernels):
    d = RandomDraft()
    x = d.conv(d.new_input((1, 10, 9, 3), "int8"), 19, activation=RELU)
    x = d.new_result("ADD", [x, d.conv(d.depthwise(x), 19, (1, 1))], d.shape_of(x), "int8")
    d.dense(d.reduced("MEAN", d.pool("MAX_POOL_2D", x), [1, 2]), 5)
    return plan_of(d.file(), kernels=kernels)


@pytest.mark.parametrize(("seed", "kernels"), [(1, "dsp"), (2, "dsp"), (3, "helium"), (4, "helium"), (5, "helium")])
def test_a_random_network_is_exact_with_both_compilers(seed, kernels):
    trial = run_board_trial(seed, kernels)
    assert trial.agreement.tensors
    assert not trial.agreement.excused
    assert trial.stack < STACK


def test_the_networks_have_what_fast_kernels_branch_on():
    channels, traits = set(), Counter()
    for file in map(read_file, map(strained_network, range(150))):
        for operator in (each for each in file.subgraphs[0].operators if each.op.endswith("CONV_2D")):
            image, weights, output = (file.tensors[each] for each in (*operator.inputs[:2], *operator.outputs))
            factors = [
                image.quantization.scale[0] * w / output.quantization.scale[0] for w in weights.quantization.scale
            ]
            channels |= {image.shape[3], output.shape[3]}
            found = {
                "wide": output.shape[2] > 40,
                "deep": len(weights.data) // output.shape[3] > 1000,
                "5x5": weights.shape[1:3] == (5, 5),
                "a line": min(weights.shape[1:3]) == 1 < max(weights.shape[1:3]),
                "-128": 128 in weights.data,
                "above 1": max(factors) > 1,
                "zero": min(factors) < 2**-32,
                "int16": image.dtype == "int16",
            }
            traits.update({name: int(is_there) for name, is_there in found.items()})
    assert set(range(1, 71)) <= channels
    assert max(channels) > 400
    assert min(traits.values()) >= 5, traits


@pytest.mark.parametrize(
    ("kernels", "build"),
    [
        ("dsp", Build("GCC", "Cortex-M4 soft", "C++", "-O0")),
        ("dsp", Build("GCC", "Cortex-M33 hard", "C99", "-Os")),
        ("dsp", Build("Clang", "Cortex-M7 hard", "C++", "-O2")),
        ("dsp", Build("Clang", "Cortex-M33 soft", "C99", "-O0")),
        ("helium", Build("GCC", "Cortex-M55 softfp", "C++", "-Os")),
        ("helium", Build("GCC", "Cortex-M55+nofp hard", "C99", "-O0")),
        ("helium", Build("Clang", "Cortex-M55 hard", "C++", "-O0")),
    ],
    ids=str,
)
def test_they_build_without_warnings(kernels, build, tmp_path):
    write_code(tmp_path, *code_of(classifier(kernels)))
    assert require(build).complaints(tmp_path, "-c", "model.c") == ""


@pytest.mark.parametrize(
    ("kernels", "compiler", "core"),
    [
        ("dsp", "GCC", "host"),
        ("dsp", "GCC", "Cortex-M0"),
        ("dsp", "Clang", "Cortex-M3 soft"),
        ("dsp", "GCC", "Cortex-M33+nodsp soft"),
        ("dsp", "Clang", "RISC-V"),
        ("helium", "Clang", "Cortex-M4 hard"),
        ("helium", "GCC", "Cortex-M55 soft"),
    ],
)
def test_a_wrong_core_is_named_first(kernels, compiler, core, tmp_path):
    write_code(tmp_path, *code_of(classifier(kernels)))
    complaints = require(Build(compiler, core, "C99", "-O2")).complaints(tmp_path, "-c", "model.c")
    assert f"These {kernels} kernels need" in complaints.splitlines()[0]


@pytest.mark.parametrize("kernels", ["dsp", "helium"])
@pytest.mark.parametrize("flags", ["-O2 -flto", "-O0 -fstack-protector-all"])
def test_they_stay_exact_in_other_builds(kernels, flags):
    plan = classifier(kernels)
    runs, interpreter, due = runs_and_results(plan)
    results = run_on_board(plan, runs, flags=flags.split(), due=due)
    assert len(agreement(plan, runs, [each.trace for each in results], due, interpreter).tensors) > 5
    assert max(each.stack for each in results) < STACK
