"""That the search stays quick, counted in its own effort, and that its short cuts lose nothing."""

import threading
import time
from itertools import product

import pytest

import engine
from engine.deploy.tflite import interpreter
from engine.transforms import edges
from engine.transforms.actions import Tally
from engine.transforms.cuts import actions_of
from engine.transforms.search import CutSearch
from engine.transforms.shrinking import Shrinker
from engine.transforms.tflite import clock
from engine.transforms.tflite.rewriter import MicroRewriter
from tests.transforms.networks import RandomNet, classifier, residual_blocks
from tests.transforms.test_stripes import branching, hourglass


def searched(content):
    shrinker = Shrinker(engine.load(content), engine.Options())
    list(shrinker.search.descend())
    return shrinker


def test_tenfold_tensors_take_at_most_three_times_the_effort():
    small, large = (searched(classifier(size)).search for size in (96, 304))
    assert large.best.cuts
    assert large.spent <= 3 * small.spent


def test_a_long_model_whose_records_outweigh_its_tensors_is_hardly_searched():
    search = searched(residual_blocks(60, 12)).search
    assert (search.best.cuts, search.is_cut_short) == ((), False)
    assert search.spent < 1000


@pytest.mark.parametrize(("toy", "work"), list(product((hourglass, branching), (0, 1))))
def test_forecasts_hide_no_better_cut(toy, work, monkeypatch):
    def best():
        rewriter = toy()
        rewriter.options = engine.Options(extra_work=work)
        search = CutSearch(rewriter, threading.Event())
        list(search.descend())
        return search.best.estimate

    with_forecasts = best()
    monkeypatch.setattr(edges.Forecast, "under", lambda self, cap: Tally())
    assert with_forecasts <= best()


@pytest.mark.parametrize(("seed", "kernels"), [(3, "reference"), (5, "cmsis-nn"), (8, "esp32s3")])
def test_a_layout_passes_the_check_as_it_is_and_needs_what_it_says(seed, kernels, monkeypatch):
    shrinker = Shrinker(engine.load(RandomNet(seed).model()), engine.Options(kernels=kernels, effort=0.02))
    proposal = min(shrinker.search.descend(), key=lambda each: each.estimate)
    layout = shrinker.contest.glance(proposal).layout
    assert len(layout.actions) == len(actions_of(shrinker.rewriter, proposal.cuts))
    monkeypatch.setattr(MicroRewriter, "_planned", None)
    plan = shrinker.rewriter.write(layout.actions, layout.offsets).plan
    assert not plan.faults
    assert plan.peak_with_scratch <= layout.peak


def test_offsets_that_fail_the_check_are_never_written():
    shrinker = searched(classifier(32))
    layout = shrinker.contest.glance(shrinker.search.best).layout
    written = shrinker.rewriter.write(layout.actions, dict.fromkeys(layout.offsets, 0))
    assert not engine.verify(engine.load(written.content)).faults


def test_the_time_limit_covers_all_of_the_work(monkeypatch):
    """By a clock that counts processor time, so that other programs do not matter."""
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)
    monkeypatch.setattr(time, "monotonic", time.process_time)
    model, started = engine.load(residual_blocks(40, 96)), time.process_time()
    engine.shrink(model, engine.Options(time_limit=1.5))
    assert time.process_time() - started < 2.5


def test_a_comparison_that_would_overrun_the_limit_is_left_out_and_said(monkeypatch):
    monkeypatch.setattr(clock, "GRACE_SECONDS", 0)
    result = engine.shrink(engine.load(classifier(32)), engine.Options(time_limit=1e-3))
    assert (result.regions, result.verified) == ((), False)
    assert "time limit" in result.verification or not interpreter.is_installed()
    assert "ended early" in result.reason
