"""A missed budget promises no more than a longer search can give."""

from importlib.resources import files

import pytest

import engine


@pytest.mark.parametrize("budget", ["ram", "capacity"])
@pytest.mark.parametrize(("sample", "lever"), [("branches.json", "reorder"), ("unet.json", "in_place")])
def test_below_the_lower_bound_more_effort_is_not_advised(sample, lever, budget):
    model = engine.load(str(files("memplan_samples") / sample))
    best = engine.plan(model, engine.Options(**{lever: True}))
    least = best.ram.total if budget == "ram" else best.lower_bound
    judgement = engine.plan(model, engine.Options(**{lever: True, budget: least - 1})).judgement
    assert judgement.outcome == "not found" and "effort" not in judgement.reason
    assert f"no plan needs less than {least:,}" in judgement.reason
