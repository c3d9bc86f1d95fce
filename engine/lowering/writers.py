"""Which nodes are known to change the input that they alias. Graphs name their operators as they please."""

import re
from functools import lru_cache

from engine.ir.graph import Node

_WORD = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*")
_VERSION = re.compile(r"v[0-9]+|d|op|tensor|scalar|default")  # as in AddV2, FillD and aten.add.Tensor
# A name with one of these words, as in ScatterNdUpdate, ResourceApplyAdam and aten::index_put.
_UPDATING = frozenset(("accumulate", "apply", "assign", "fill", "inplace", "put", "scatter", "update"))
# Whole names of operators that compute new values.
_COMPUTING = frozenset(
    """abs acos acosh add addn allreduce and asin asinh atan atanh batchnorm batchnormalization biasadd bitwiseand
    bitwisenot bitwiseor bitwisexor ceil clamp clip conv conv2d cos cosh cumsum div elu erf exp floor floordiv floormod
    fullyconnected gelu gemm hardsigmoid hardswish hardtanh hcomallreduce layernorm layernormalization leakyrelu log
    logicaland logicalnot logicalor logistic logsoftmax matmul max maximum min minimum mod mul neg not or pow prelu
    realdiv reciprocal relu relu6 round rsqrt selu sigmoid sign silu sin sinh softmax softplus softsign sqrt square
    squareddifference sub sum swish tan tanh where xor""".split()  # noqa: SIM905
)
# PyTorch ends the name of an update with an underscore, but these update only a shape or a flag.
_CHANGING_NO_BYTES = frozenset(
    """asstrided detach requiresgrad resize resizeas set squeeze swapaxes swapdims t transpose unsqueeze updatestate
    view""".split()  # noqa: SIM905
)


def surely_writes(node: Node, output: str) -> bool:
    """For an output that has an alias."""
    return output in node.zeroing.atomic_outputs or output in node.may_alias or _names_a_writer(node.op)


@lru_cache(maxsize=1024)
def _names_a_writer(op: str) -> bool:
    parts = re.split(r"::|\.", op)
    while len(parts) > 1 and _VERSION.fullmatch(parts[-1].lower()):
        parts.pop()
    name = parts[-1]
    words = [word.lower() for word in _WORD.findall(name)]
    whole = "".join(word for word in words if not _VERSION.fullmatch(word))
    if whole in _CHANGING_NO_BYTES:
        return False
    is_torch_update = len(parts) > 1 and name.endswith("_") and not name.endswith("__")
    is_update = is_torch_update or whole.startswith("inplace") or not _UPDATING.isdisjoint(words)
    return is_update or whole in _COMPUTING or "".join(words) in _COMPUTING
