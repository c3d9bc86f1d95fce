"""The rules for TensorFlow Lite operators, against the runtime on the board."""

import pytest

from engine.deploy.results import NotWrittenError
from engine.formats.tflite.file import read_file
from engine.ops.reach import Extent
from engine.transforms.actions import Tally
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.regions import region_of
from engine.transforms.stripes import StripeMode
from engine.transforms.tflite.windows import PAD_ALWAYS, PAD_NEVER
from tests.board import KERNELS
from tests.formats.tflite.models import needs_interpreter
from tests.transforms.forced import cut_at_random, rewriter_for
from tests.transforms.networks import VALID, Net, RandomNet


def single(build, shape=(1, 12, 12, 4), **options):
    net = Net(shape)
    return rewriter_for(net.content(build(net, net.input)), **options)


def cut_in_three(rewriter, axis, style=PAD_ALWAYS):
    flow = rewriter.flow
    length = flow.tensors[flow.operations[-1].outputs[0]].shape[axis]
    region = region_of(flow, rewriter.passage, 0, len(flow.operations), axis)
    cut = Cut(region, StripeMode(style=style), (0, length // 3, 2 * length // 3, length), Tally())
    return read_file(rewriter.write(actions_of(rewriter, [cut])).content)


def ops(file):
    return [operator.op for operator in file.subgraphs[0].operators]


@pytest.mark.parametrize("seed", range(8))
def test_random_cuts_of_random_networks_give_the_same_outputs_in_the_stated_arena(tflite_micro, seed):
    content, kernels = RandomNet(seed).model(), KERNELS[seed % 4]
    rewritten = cut_at_random(content, seed, kernels)
    found = tflite_micro.run(kernels, rewritten.content, arena=rewritten.plan.ram.total)
    assert found["outputs"] == tflite_micro.run(kernels, content)["outputs"]


@pytest.mark.parametrize(
    ("build", "axes"),
    [
        (lambda net, x: net.conv(x, 8), [1, 2, 3]),
        (lambda net, x: net.transposed(x, 8), [1, 2, 3]),
        (lambda net, x: net.mean(x), [0, 3]),
        (lambda net, x: net.apply("MAXIMUM", [x, net.constant((4,))]), [0, 1, 2, 3]),
        (lambda net, x: net.apply("MAXIMUM", [x, net.constant((1, 12, 1, 1))]), [0, 1, 2, 3]),
        (lambda net, x: net.apply("SOFTMAX", [x], like=net.probabilities(), beta=1.0), [0, 1, 2]),
        (lambda net, x: net.resize("RESIZE_BILINEAR", x, (24, 36)), [1, 3]),  # a third has no exact binary fraction
        (lambda net, x: net.resize("RESIZE_NEAREST_NEIGHBOR", x, (24, 36)), [1, 2, 3]),
        (lambda net, x: net.resize("RESIZE_NEAREST_NEIGHBOR", x, (24, 24), align_corners=True), [3]),
        (lambda net, x: net.reshape(x, (1, 12, 4, 12)), [0, 1]),
    ],
)
def test_only_axes_that_stay_exact_can_be_cut(build, axes):
    rewriter = single(build)
    assert [axis for axis in range(4) if rewriter.passage(0, axis)] == axes


@needs_interpreter
@pytest.mark.parametrize("mask", [(1, 12, 1, 1), (1, 1, 12, 4), (1, 12, 12, 4)])
def test_a_selection_by_a_stored_mask_is_cut_with_its_mask(mask):
    net = Net((1, 12, 12, 4))
    condition = net.add_tensor(mask, "bool", net.random.integers(2, size=mask).astype(bool).tobytes())
    other = net.apply("RELU", [net.input], like=net.input)
    content = net.content(net.apply("SELECT_V2", [condition, net.input, other], net.shape(other), other))
    rewriter = rewriter_for(content)
    cut = Cut(region_of(rewriter.flow, rewriter.passage, 0, 2, 1), StripeMode(), (0, 1, 5, 12), Tally())
    assert rewriter.compare(rewriter.write(actions_of(rewriter, [cut])), []).is_equal


def test_a_dense_layer_with_a_quantisation_of_its_own_is_left_whole():
    net = Net((1, 12, 12, 4))
    result = net.dense(net.input, 8)
    net.operators[0] = net.operators[0]._replace(options={**net.operators[0].options, "quant_spec": b"opaque"})
    assert not any(rewriter_for(net.content(result)).passage(0, axis) for axis in range(4))


def test_a_model_that_the_library_computes_wrongly_is_refused():
    with pytest.raises(NotWrittenError, match="one value for each row"):
        single(lambda net, x: net.apply("MAXIMUM", [x, net.constant((1, 12, 1, 1))]), kernels="cmsis-nn")


def test_a_convolution_is_padded_or_keeps_its_padding_and_a_pool_always_keeps_it():
    convolution = single(lambda net, x: net.conv(x, 8))
    assert ops(cut_in_three(convolution, 1)).count("PAD") == 3
    assert "PAD" not in ops(cut_in_three(convolution, 1, PAD_NEVER))
    assert "PAD" not in ops(cut_in_three(single(lambda net, x: net.pool("AVERAGE_POOL_2D", x, (3, 3), (1, 1))), 1))


@pytest.mark.parametrize("axis", [1, 3])
def test_weights_are_stored_once(axis):
    file = cut_in_three(single(lambda net, x: net.conv(x, 9)), axis)
    assert sum(len(each.data) for each in file.tensors if each.data and each.dtype == "int8") == 9 * 3 * 3 * 4


def test_no_piece_makes_a_kernel_change_its_method():
    wide_filter = single(lambda net, x: net.conv(x, 8, (1, 3)))
    broadcast = single(lambda net, x: net.apply("ADD", [x, net.constant((1, 1, 12, 4))]))
    assert wide_filter.find_part(0, 1, Extent(11, 12), PAD_ALWAYS).makes == (10, 12)
    assert broadcast.find_part(0, 1, Extent(3, 4), PAD_ALWAYS).makes == (3, 5)


@pytest.mark.parametrize(
    ("paddings", "stride", "is_folded"),
    [((1, 1), 1, True), ((0, 1), 2, True), ((1, 1), 2, False), ((2, 0), 1, False), ((2, 2), 1, False)],
)
def test_a_pad_is_folded_only_where_same_padding_equals_it(paddings, stride, is_folded):
    rewriter = single(lambda net, x: net.depthwise(net.pad(x, paddings, paddings), stride=(stride,) * 2, padding=VALID))
    assert len(rewriter.flow.operations) == 2 - is_folded
