"""Shrinking for a kernel library whose releases differ."""

from math import prod

import pytest

import engine
from engine.deploy.tflite import interpreter
from engine.runtimes.tflm.kernel import OUT, refuse_defect
from engine.runtimes.tflm.libraries.table import LIBRARIES, RELEASES
from engine.runtimes.tflm.library import Release, Releases
from engine.transforms.rewriter import largest_need
from engine.transforms.shrinking import smallest_choice
from engine.transforms.tflite.assembly import FILL
from tests.transforms.forced import cut_at_random
from tests.transforms.networks import Net, bottleneck


@pytest.fixture(autouse=True)
def no_interpreter(monkeypatch):
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)


@pytest.fixture
def old_convolution(monkeypatch):
    """Makes the reference kernels a library of two releases, the older with one more step in CONV_2D."""

    def install(step, **fields):
        new = LIBRARIES["reference"]

        def prepare(call):
            new.kernels["CONV_2D"].prepare(call)
            step(call)

        kernels = {**new.kernels, "CONV_2D": new.kernels["CONV_2D"]._replace(prepare=prepare)}
        known = Release("2", "the new one", new), Release("1", "the old one", new._replace(kernels=kernels, **fields))
        monkeypatch.setitem(RELEASES, "reference", Releases(known))

    return install


def shrunk(content, **options):
    return engine.shrink(engine.load(content), engine.Options(effort=0.03, **options))


def test_pieces_are_put_together_in_place_only_for_a_release_that_can():
    net = Net((1, 32, 32, 3))
    content = net.content(net.conv(net.conv(net.input, 32), 32))
    careful, newer = shrunk(content), shrunk(content, release="2025-12")
    assert FILL not in careful.new_operators and "name your release" in " ".join(careful.notes)
    assert FILL in newer.new_operators and newer.after < careful.after
    assert not any(each.failure for each in careful.plan.ram.releases)


def test_no_piece_has_a_shape_that_an_older_release_gets_wrong(old_convolution):
    old_convolution(lambda call: refuse_defect(call[OUT].shape[1] % 2, "gets odd heights wrong"))
    choice = smallest_choice(engine.load(bottleneck()), engine.Options(effort=0.03))
    assert choice.regions and not choice.plan.ram.releases


def test_no_piece_brings_a_caveat_of_its_own(old_convolution):
    old_convolution(lambda call: call.caveats.extend(["rounds differently"] * (call[OUT].shape[1] % 2)))
    choice = smallest_choice(engine.load(bottleneck()), engine.Options(effort=0.03, release="1"))
    assert choice.regions and not choice.plan.ram.notes


def test_a_budget_is_met_in_every_release_where_that_is_possible(old_convolution):
    old_convolution(lambda call: call.scratch.append(4 * prod(call[0].shape)))
    content, budget = bottleneck(24), 36_000
    newest, result = shrunk(content), shrunk(content, ram=budget)
    assert largest_need(result.plan) <= budget < min(largest_need(each.plan) for each in newest.choices)
    assert result.fits and result.after <= result.before
    assert shrunk(content, ram=newest.after).plan.judgement.outcome == "may fit"


def test_a_record_that_a_kernel_overruns_is_moved_to_where_that_does_no_harm(old_convolution):
    old_convolution(lambda call: call.scratch.append(16), state_overruns={"CONV_2D": 4})
    failures = []
    for count in range(1, 5):
        net = Net((1, 8, 8, 2))
        x = net.conv(net.input, 4)
        for _ in range(count):
            x = net.apply("RELU", [x])
        content = net.content(x)
        failures.append(engine.plan(engine.load(content), engine.Options(release="1")).ram.failure)
        assert not any(
            each.failure for seed in range(3) for each in cut_at_random(content, seed, None).plan.ram.releases
        )
    assert sorted(map(bool, failures)) == [False, False, False, True]
    assert max(failures).startswith("CONV_2D (operator 0) writes past its own record")
