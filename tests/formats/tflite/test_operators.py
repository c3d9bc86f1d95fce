import pytest

from engine.formats.tflite.operators import operator_among
from engine.ops.window import Window
from tests.transforms.networks import VALID, Net


def described(build, **options):
    net = Net((1, 9, 10, 4))
    build(net, net.input)
    operator = net.operators[-1]
    return operator_among(operator._replace(options={**operator.options, **options}), net.tensors)


@pytest.mark.parametrize(
    ("build", "windows", "multiplications"),
    [
        (lambda net, x: net.conv(x, 8, stride=(2, 2)), (Window(3, 2, 1, 1, 1), Window(3, 2, 1, 0, 1)), 5 * 5 * 8 * 36),
        (lambda net, x: net.depthwise(x, (3, 1), dilation=(2, 1), padding=VALID), (Window(3, 1, 2), Window(1)), 600),
        (lambda net, x: net.pool("MAX_POOL_2D", x), (Window(2, 2, after=1), Window(2, 2)), 0),
        (lambda net, x: net.transposed(x, 2), (Window(3, 2, after=1),) * 2, 9 * 10 * 4 * 18),
        (lambda net, x: net.dense(x, 5), (), 9 * 10 * 5 * 4),
    ],
)
def test_an_operator_has_its_windows_and_its_work(build, windows, multiplications):
    operator = described(build)
    assert (operator.windows, operator.multiplications) == (windows, multiplications)


@pytest.mark.parametrize("option", ["stride_w", "dilation_h_factor"])
def test_options_that_make_no_sense_give_no_windows(option):
    assert described(lambda net, x: net.conv(x, 8), **{option: 0}).windows == ()


def test_only_constants_of_wide_integers_are_read_as_such():
    mean, convolution = described(lambda net, x: net.mean(x)), described(lambda net, x: net.conv(x, 8))
    assert [mean.integers(at) for at in range(3)] == [None, [1, 2], None]
    assert (convolution.integers(1), convolution.inputs[1].values.shape) == (None, (8, 3, 3, 4))


def test_the_first_value_of_a_variable_is_no_constant():
    net = Net((1, 9, 10, 4))
    net.mean(net.input)
    axes = net.operators[0].inputs[1]
    net.tensors[axes] = net.tensors[axes]._replace(is_variable=True)
    assert operator_among(net.operators[0], net.tensors).integers(1) is None
