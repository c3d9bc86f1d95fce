"""The operators that can be cut. Any other is left whole."""

from collections.abc import Callable

from engine.formats.onnx.network import Op
from engine.ops import kinds
from engine.transforms.onnx.routes import layout, pointwise, products, windows
from engine.transforms.onnx.routes.products import Product
from engine.transforms.onnx.routes.site import Rule, Site
from engine.transforms.onnx.routes.windows import Convolution
from engine.transforms.routes import Route

_LAYER_NORMALISATIONS = (
    "LayerNormalization RMSNormalization SimplifiedLayerNormalization "
    "ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization"
)
_ROWS: tuple[tuple[Rule, str], ...] = (
    (pointwise.elementwise, " ".join((*kinds.ONNX_ELEMENT_WISE, "Identity"))),
    (pointwise.quantisation, "DequantizeLinear QuantizeLinear ms.DequantizeLinear ms.QuantizeLinear"),
    (pointwise.batch_normalisation, "BatchNormalization"),
    (pointwise.per_image_and_channel, "GlobalAveragePool GlobalLpPool GlobalMaxPool InstanceNormalization"),
    (pointwise.quantised_global_pool, "ms.QLinearGlobalAveragePool"),
    (pointwise.per_image, "GroupNormalization"),
    (pointwise.across_channels, "LRN"),
    (pointwise.layer_normalisation, _LAYER_NORMALISATIONS),
    (pointwise.along_one_axis, "LpNormalization TopK"),
    (pointwise.softmax, "Hardmax LogSoftmax Softmax ms.QLinearSoftmax"),
    (pointwise.cumulative, "CumSum"),
    (pointwise.reduction, " ".join((*kinds.ONNX_REDUCTIONS, "ArgMax", "ArgMin"))),
    (pointwise.triangle, "Trilu"),
    (layout.transpose, "Transpose"),
    (layout.reshape, " ".join(kinds.ONNX_RESHAPING - {"Identity"})),
    (layout.expand, "Expand"),
    (layout.tile, "Tile"),
    (layout.split, "Split"),
    (layout.concat, "Concat"),
    (layout.quantised_concat, "ms.QLinearConcat"),
    (layout.slice_, "Slice"),
    (layout.gather, "Gather"),
    (layout.quantised_gather, "ms.GatherBlockQuantized"),
    (layout.depth_to_space, "DepthToSpace"),
    (layout.space_to_depth, "SpaceToDepth"),
    (layout.pad, "Pad"),
    (Product(), "MatMul ms.FusedMatMul"),
    (Product(addends=(2,)), "Gemm"),
    (Product(1, (2,), (3,)), "MatMulInteger"),
    (Product(3, (1, 2, 6, 7), (4, 5)), "QLinearMatMul"),
    (Product(1, (2, 4), (3, 5), (6,)), "ms.MatMulIntegerToFloat"),
    (Product(3, (1, 2, 7, 8), (4, 5), (6,)), "ms.QGemm"),
    (products.packed_product, "ms.MatMulBnb4 ms.MatMulNBits"),
    (products.einsum, "Einsum"),
    (Convolution(), "Conv"),
    (Convolution(addends=(3,)), "ms.FusedConv"),
    (Convolution(parameters=(3,)), "ConvInteger"),
    (Convolution(3, (4, 5, 8)), "QLinearConv"),
    (windows.transposed_convolution, "ConvTranspose"),
    (windows.pool, "AveragePool LpPool MaxPool ms.QLinearAveragePool"),
    (windows.resize, "Resize Upsample"),
)
RULES = {name.replace("ms.", "com.microsoft."): rule for rule, names in _ROWS for name in names.split()}

_WORK: dict[Rule, Callable[[Site], int]] = {
    products.packed_product: products.product_work,
    products.einsum: products.einsum_work,
    windows.transposed_convolution: windows.transposed_work,
}


def route_of(site: Site, axis: int) -> Route | None:
    """None unless pieces along this axis of output 0 are known to give the same results."""
    op, rule = site.op, RULES.get(site.op.type)
    if rule is None or not op.outputs[0]:
        return None
    facts = [site.facts[name] for name in (*op.inputs, *op.outputs) if name]
    if any(fact.bounded or not fact.elements for fact in facts if fact.bounded or not fact.constant):
        return None
    lengths = {site.facts[name].shape[axis : axis + 1] for name in op.outputs if name}
    return rule(site, axis) if len(lengths) == 1 and site.result[axis] > 1 else None


def is_convolution(op: Op) -> bool:
    rule = RULES.get(op.type)
    return isinstance(rule, Convolution) or rule is windows.transposed_convolution


def multiplications(site: Site) -> int:
    """Those of convolutions and matrix products, beside which the other operators hardly count."""
    rule = RULES.get(site.op.type)
    if isinstance(rule, Convolution):
        return rule.work(site)
    if isinstance(rule, Product):
        return products.product_work(site)
    return _WORK[rule](site) if rule in _WORK else 0
