"""Convolutions and products in tiles, on shapes and scalings that reach each case of the loops."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.analysis.compiling import compiled_instead
from engine.deploy.compiled.agreement import agreement
from engine.planning.planner import may_be_aimed, with_budgets
from engine.runtimes.compiled.fast.table import MOST_SCRATCH
from tests.codegen.board.emulator import assert_exact_on_board, needs_board, run_on_board
from tests.codegen.drafts import ACTIVATIONS, RELU, SAME, VALID, RandomDraft
from tests.codegen.networks.trial import runs_and_results
from tests.codegen.running import assert_exact, code_of, plan_of
from tests.codegen.toolchains import write_code

CHANNELS = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 30, 32, 40, 64, 67)


def window(d, length):
    """Taps, stride and dilation that fit."""
    taps = d.pick(1, 3, 3, 3, 2, 4, 5, 7)
    dilation = d.pick(1, 1, 1, 2, 3)
    return (taps, d.pick(1, 1, 1, 2, 2, 3), dilation) if (taps - 1) * dilation < length else (1, d.pick(1, 2), 1)


def windowed(d, dtype, channels):
    lengths = d.pick(1, 2, 3, 5, 8), d.pick(1, 2, 3, 4, 5, 7, 8, 13, 20, 33, 70)
    x = d.new_input((d.pick(1, 1, 1, 2), *lengths, channels), dtype)
    taps, strides, dilations = zip(*(window(d, each) for each in lengths), strict=True)
    return x, {"taps": taps, "strides": strides, "dilations": dilations, "padding": d.pick(SAME, SAME, VALID)}


def convolution(d, dtype, form):
    x, shape = windowed(d, dtype, d.pick(*CHANNELS, 150))
    return d.conv(x, d.pick(*CHANNELS, 150), **shape, **form)


def pointwise(d, dtype, form):
    x = d.new_input((1, 3, d.between(1, 20), d.pick(*CHANNELS, 100, 130, 600, 1100)), dtype)
    return d.conv(x, d.pick(*CHANNELS, 300), taps=(1, 1), strides=(1, d.pick(1, 1, 2)), **form)


def grouped(d, dtype, form):
    groups = d.pick(2, 3)
    x, shape = windowed(d, dtype, groups * d.pick(1, 3, 4, 16, 50))
    return d.conv(x, groups * d.pick(1, 2, 5, 16), groups=groups, **shape, **form)


def depthwise(d, dtype, form):
    x, shape = windowed(d, dtype, d.pick(*CHANNELS, 100, 300))
    return d.depthwise(x, d.pick(1, 1, 1, 1, 2, 8), **shape, **form)


def long_filter(d, dtype, form):
    taps = d.pick(5, 9, 21, 40)
    x = d.new_input((1, 1, taps + d.pick(0, 6), d.pick(*CHANNELS)), dtype)
    shape = {"taps": (1, taps), "padding": d.pick(SAME, VALID)}
    return d.depthwise(x, **shape, **form) if d.pick(0, 1) else d.conv(x, d.pick(*CHANNELS), **shape, **form)


def transposed(d, dtype, form):
    x = d.new_input((d.pick(1, 2), d.between(1, 4), d.between(1, 9), d.pick(*CHANNELS)), dtype)
    return d.transposed(x, d.pick(*CHANNELS), d.pair(1, 5), d.pair(1, 3), d.pick(SAME, VALID), **form)


def dense(d, dtype, form):
    if d.pick(0, 1):
        x = d.new_input((d.pick(1, 1, 3), d.pick(*CHANNELS, 300, 1000)), dtype)
        return d.dense(x, d.pick(*CHANNELS, 500), per_channel=d.pick(False, True), **form)
    shape = d.between(4, 9), d.between(3, 12), d.pick(3, 8, 70)  # it sums these rows as they come
    return d.dense(d.new_input((1, *shape), dtype), d.pick(1, 2, 5, 12), depth=int(np.prod(shape)), **form)


RECIPES = (convolution, convolution, pointwise, grouped, depthwise, depthwise, long_filter, transposed, dense)


def made_odd(d, result):
    """As training or a converter may leave a layer."""
    operator, choice = d.operators[-1], d.between(0, 11)
    constants = [each for each in operator.inputs[1:] if each >= 0 and d.tensors[each].data]
    weights, output = d.tensors[constants[0]], d.tensors[result]
    if choice < 3 and output.dtype == "int8":  # as after a ReLU, where a line may stand in
        d.tensors[result] = output._replace(quantization=output.quantization._replace(zero_point=(-128,)))
    elif choice == 3:
        values = np.frombuffer(weights.data, np.int8)
        d.tensors[constants[0]] = weights._replace(data=np.where(values < -100, -128, values).astype(np.int8).tobytes())
    elif 3 < choice < 7 and len(weights.quantization.scale) > 1:
        scales = (weights.quantization.scale[0] * (1e-12, 1e-4, 2000)[choice - 4], *weights.quantization.scale[1:])
        d.tensors[constants[0]] = weights._replace(quantization=weights.quantization._replace(scale=scales))
    elif choice == 7 and d.tensors[constants[-1]].dtype == "int32":
        bias = np.frombuffer(d.tensors[constants[-1]].data, np.int32).copy()
        bias[0] = d.pick(2**30, -(2**30))
        d.tensors[constants[-1]] = d.tensors[constants[-1]]._replace(data=bias.tobytes())


def layers(seed, dtype="int8"):
    d = RandomDraft(seed)
    for at in range(2 * len(RECIPES)):
        made_odd(d, RECIPES[(seed + at) % len(RECIPES)](d, dtype, {"activation": d.pick(*ACTIVATIONS, RELU)}))
    return d.file()


@pytest.mark.parametrize(("seed", "dtype"), [(0, "int8"), (1, "int8"), (2, "int16")])
def test_the_portable_loops_are_exact(seed, dtype):
    assert_exact(layers(seed, dtype), runs=2)


@needs_board
def test_a_core_without_wide_products_gets_the_same_sums():
    plan = plan_of(layers(3))
    runs, interpreter, due = runs_and_results(plan)
    traces = [each.trace for each in run_on_board(plan, runs, "cortex-m0", due=due)]
    assert agreement(plan, runs, traces, due, interpreter).tensors


@needs_board
@pytest.mark.parametrize("kernels", ["dsp", "helium"])
@pytest.mark.parametrize(("seed", "dtype", "compiler"), [(0, "int8", "GCC"), (1, "int8", "Clang"), (2, "int16", "GCC")])
def test_the_loops_in_assembly_are_exact(kernels, seed, dtype, compiler):
    plan = assert_exact_on_board(layers(seed, dtype), kernels, compiler)
    assert sum(bool(each.fast) and each.fast.calls != each.calls for each in plan.runtime.chain.layers) > 15


@pytest.mark.parametrize("kernels", ["portable", "dsp", "helium"])
def test_scratch_is_bounded_whatever_the_size_of_a_layer(kernels):
    d = RandomDraft()
    d.depthwise(d.conv(d.new_input((1, 4, 300, 512), "int8"), 700), taps=(5, 5))
    sizes = [each.turn_scratch for each in plan_of(d.file(), kernels=kernels).runtime.chain.layers]
    assert 0 < min(sizes) <= max(sizes) <= MOST_SCRATCH


def small_network():
    d = RandomDraft()
    d.conv(d.depthwise(d.conv(d.new_input((1, 12, 12, 3), "int8"), 32)), 16, taps=(1, 1))
    return d.file()


@needs_board
@pytest.mark.parametrize("kernels", ["portable", "dsp", "helium"])
def test_speed_gives_way_to_a_budget(kernels):
    quick, least = (plan_of(small_network(), kernels=kernels, kernel_scratch=each).ram.total for each in (None, 0))
    assert least + 500 < quick <= least + 2048
    for budget in (least, (least + quick) // 2):
        plan = assert_exact_on_board(small_network(), kernels, ram=budget)
        assert plan.fits
        assert plan.options.kernel_scratch is None
        assert sum("slower" in note for note in plan.notes) == 1
        assert any(layer.turn_scratch for layer in plan.runtime.chain.layers) == (budget > least)
    assert plan_of(small_network(), kernels=kernels, ram=least - 16).ram.total == least
    assert not any("slower" in note for note in plan_of(small_network(), kernels=kernels, ram=quick).notes)


def test_all_answers_agree_on_a_budget_that_only_slower_kernels_meet():
    least = plan_of(small_network(), kernel_scratch=0)
    budget, fastest = least.ram.total, plan_of(small_network())
    advised = compiled_instead(least.model, engine.Options(ram=budget))[0]
    assert advised.fits and f"fastest code needs {fastest.ram.total:,} bytes" in advised.notes[-1]
    options = engine.Options(runtime="compiled", ram=budget)
    assert may_be_aimed(replace(fastest, options=options)) and with_budgets(fastest, options).fits
    assert plan_of(small_network(), ram=16).ram.total == budget


@needs_board
@pytest.mark.parametrize("flag", ["--coverage", "-pg", "-finstrument-functions", "-fstack-protector-all"])
def test_the_compiler_adds_nothing_to_a_routine(flag, tmp_path):
    write_code(tmp_path, *code_of(plan_of(small_network(), kernels="dsp")))
    command = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-O2", flag, "-S", "model.c", "-o", "-"]
    listing = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    openings = re.findall(r"^(?:gather|multiply|finish)_\d+:\n(.*?)\tpush", listing, re.MULTILINE | re.DOTALL)
    assert len(openings) > 5
    assert not any(re.search(r"^\t[a-z]", each, re.MULTILINE) for each in openings)
