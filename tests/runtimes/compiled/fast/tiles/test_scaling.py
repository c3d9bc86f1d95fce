"""Each shortcut of scaling, held against the reference for every sum that a channel can reach."""

import numpy as np
import pytest

from engine.ops.quantization import FixedPoint, fixed_points, rescaled
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling, _first_multiple, _simplified, _wide

REACH = 150_000


def scaling(reals, bias=0, zero=-128, lowest=-128, highest=127):
    multiplier, shift = fixed_points(reals).astype(np.int64).T
    reach, bias = np.full(len(shift), REACH), np.resize(bias, len(shift)).astype(np.int64)
    return Scaling("int8", "int32", bias, multiplier, shift, zero, lowest, highest, -reach, reach)


def by_reference(own, sums):
    factor = FixedPoint(int(own.multiplier[0]), int(own.shift[0]))
    return np.clip(rescaled(sums + own.bias[0], factor) + own.zero, own.lowest, own.highest)


def channels(whole):
    return (whole.for_channels(at, 1) for at in range(len(whole.bias)))


def random_scaling(seed, **limits):
    random = np.random.default_rng(seed)
    reals = [*(2 ** random.uniform(-10.5, -7, 6)), 0, 2**-8, 1e-9]
    return scaling(reals, [*random.integers(-40_000, 40_000, 7), 2**30, -(2**30)], **limits)


@pytest.mark.parametrize("limits", [{}, {"zero": 5, "lowest": 5}, {"zero": -100, "lowest": -100, "highest": 60}])
@pytest.mark.parametrize("seed", range(3))
def test_a_fitted_line_has_the_references_steps(seed, limits):
    whole, sums = _simplified(random_scaling(seed, **limits), tries_line=True), np.arange(-REACH, REACH + 1)
    assert whole.form is Form.LINE
    for own in channels(whole):
        line = own.line
        level = ((sums + line.start).astype(np.int32) * line.slope >> 32) + line.addend
        found = np.clip(level.astype(np.int32) >> line.shift, own.lowest, own.highest)
        np.testing.assert_array_equal(found, by_reference(own, sums))


@pytest.mark.parametrize(("zero", "way"), [(-128, "straight"), (7, "bent")])
def test_one_wide_product_gives_the_references_results(zero, way):
    whole, sums = random_scaling(0, zero=zero), np.arange(-REACH, REACH + 1)
    whole = whole._replace(wide=_wide(whole, is_narrow=True))
    assert whole.wide.way == way
    for own in channels(whole):
        slope, shift, third, upper = own.wide.words[0]
        values = sums + third if way == "bent" else sums
        addend = (upper << 32) + np.where(values < 0, -(2**30), 2**30) if way == "bent" else third
        found = np.clip(((values * slope + addend) >> 32 >> shift) + own.zero, own.lowest, own.highest)
        np.testing.assert_array_equal(found, by_reference(own, sums))


@pytest.mark.parametrize(
    ("own", "form"),
    [
        (scaling([0.003], zero=0), Form.RIGHT_SHIFT),  # its negative halves round the other way
        (scaling([0.003], bias=2**31 - 1000), Form.RIGHT_SHIFT),  # its sum may wrap
        (scaling([0.3, 0.001]), Form.RIGHT_SHIFT),  # no shift is left for a line
        (scaling([0.003, 1.5]), Form.ANY_SHIFT),
        (scaling([0.003, 40_000.0]), Form.GENERAL),  # the reference overflows as it shifts left
    ],
)
def test_a_shortcut_that_cannot_be_proved_is_not_taken(own, form):
    assert _simplified(own, tries_line=True).form is form


def test_the_first_multiple_in_a_range_is_that_of_a_plain_search():
    random = np.random.default_rng(0)
    for step, first, width in random.integers(0, (96, 90, 6), (500, 3)).tolist():
        due = next((count for count in range(96) if first <= count * step % 96 <= first + width), -1)
        assert _first_multiple(step, 96, first, first + width) == due
