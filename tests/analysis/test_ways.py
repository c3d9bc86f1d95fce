"""Which way to run a model is recommended, and whether its costs are true."""

from dataclasses import replace

import pytest

import engine
from benchmarks.cmsis_counts import RECORDED
from engine import Options
from engine.analysis.ways import Offer, Way, recommended
from engine.planning.planner import with_budgets
from tests.workbench.networks import network


@pytest.fixture(scope="module")
def offers():
    """By budget. The three need less and less."""
    model = engine.load(network(), name="net.tflite")
    choice = engine.shrink(model).choice
    made = [(engine.plan(model), None), (choice.plan, choice), (engine.plan(model, Options(runtime="compiled")), None)]
    return lambda ram: [Offer(with_budgets(plan, replace(plan.options, ram=ram)), own) for plan, own in made]


@pytest.mark.parametrize("way", Way)
def test_the_least_change_that_fits_is_recommended_once_no_lesser_one_is_open(offers, way):
    place = list(Way).index(way)
    judged = offers(offers(None)[place].ram.total + 512)
    assert recommended(judged).way is recommended(judged, list(Way)[place + 1 :]).way is way
    if place:
        assert recommended(judged, [Way.AS_IT_IS]) is None


def test_nothing_is_recommended_that_does_not_fit(offers):
    assert recommended(offers(16)) is None


@pytest.mark.parametrize(("kernels", "core"), [("cmsis-nn", "cortex_m4"), ("cmsis-nn-mve", "cortex_m55")])
def test_an_interpreters_instructions_are_near_the_boards_or_unknown(public_data, kernels, core):
    ratios = {}
    for counted in RECORDED.values():
        if (path := public_data / "tflite" / f"{counted.name}.tflite").exists():
            costs = Offer(engine.plan(engine.load(path), Options(kernels=kernels, strategy="greedy"))).costs
            assert costs.core == core.replace("_", "-")
            ratios[counted.name] = costs.instructions and costs.instructions / getattr(counted, core)
    assert ratios["keyword_scrambled"] is None and ratios["vww_96_int8"]
    assert {name: ratio for name, ratio in ratios.items() if ratio and not 0.95 < ratio < 1.25} == {}
