"""Shape rules for `ai.onnx.ml`, the operators of classical models such as those from scikit-learn.

These models also pass strings and maps around, whose memory no shape gives. Both count as `OBJECTS`: a tensor of
things that the runtime keeps elsewhere, so that it needs no place in a plan.
"""

import math

from onnx import AttributeProto, TensorProto

from engine.formats.onnx.corrections import INT, INTS, STRING, Rule, like_input
from engine.formats.onnx.facts import OBJECTS, Inputs, Outline
from engine.formats.onnx.network import Network, Op
from engine.formats.onnx.schemas import required

DOMAIN = "ai.onnx.ml"
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


def is_classical(network: Network) -> bool:
    return any(op.domain == DOMAIN for op in network.main.walk())


def _rows(op: Op, inputs: Inputs) -> int:
    return math.prod(required(op, inputs, 0).shape[:-1])


def _labels(op: Op, texts: str, numbers: str) -> tuple[int, int]:
    """The type and the count of what one of these attributes lists."""
    if found := op.attribute(texts, AttributeProto.STRINGS):
        return OBJECTS, len(found)
    return INT64, len(op.attribute(numbers, INTS, ()))


def _as_floats(op: Op, inputs: Inputs) -> list[Outline]:
    return [Outline(FLOAT, required(op, inputs, 0).shape)]


def _linear_regressor(op: Op, inputs: Inputs) -> list[Outline]:
    return [Outline(FLOAT, (_rows(op, inputs), op.attribute("targets", INT, 1)))]


def _svm_regressor(op: Op, inputs: Inputs) -> list[Outline]:
    return [Outline(FLOAT, (_rows(op, inputs), 1))]


def _svm_classifier(op: Op, inputs: Inputs) -> list[Outline]:
    """With support vectors and no probabilities, it gives a score for each pair of classes."""
    rows, (dtype, classes) = _rows(op, inputs), _labels(op, "classlabels_strings", "classlabels_ints")
    by_pairs = sum(op.attribute("vectors_per_class", INTS, ())) and not op.attribute("prob_a", AttributeProto.FLOATS)
    scores = classes * (classes - 1) // 2 if by_pairs and classes > 2 else classes
    return [Outline(dtype, (rows,)), Outline(FLOAT, (rows, scores))]


def _tree_classifier(op: Op, inputs: Inputs) -> list[Outline]:
    rows, (dtype, classes) = _rows(op, inputs), _labels(op, "classlabels_strings", "classlabels_int64s")
    return [Outline(dtype, (rows,)), Outline(FLOAT, (rows, classes))]


def _tree_regressor(op: Op, inputs: Inputs) -> list[Outline]:
    return [Outline(FLOAT, (_rows(op, inputs), op.attribute("n_targets", INT)))]


def _array_feature_extractor(op: Op, inputs: Inputs) -> list[Outline]:
    source, indices = required(op, inputs, 0), required(op, inputs, 1)
    return [Outline(source.dtype, (*(source.shape[:-1] or (1,)), indices.elements))]


def _feature_vectorizer(op: Op, inputs: Inputs) -> list[Outline]:
    shape = required(op, inputs, 0).shape
    return [Outline(FLOAT, (shape[0] if len(shape) > 1 else 1, sum(op.attribute("inputdimensions", INTS))))]


def _dict_vectorizer(op: Op, inputs: Inputs) -> list[Outline]:
    """Its type is that of the map's values, which the file declares."""
    return [Outline(shape=(1, _labels(op, "string_vocabulary", "int64_vocabulary")[1]))]


def _cast_map(op: Op, inputs: Inputs) -> list[Outline]:
    dtype = {b"TO_STRING": OBJECTS, b"TO_INT64": INT64}.get(op.attribute("cast_to", STRING), FLOAT)
    is_sparse = op.attribute("map_form", STRING) == b"SPARSE"
    return [Outline(dtype, (1, op.attribute("max_map", INT, 1) if is_sparse else None))]


def _zip_map(op: Op, inputs: Inputs) -> list[Outline]:
    return [Outline(OBJECTS, (_rows(op, inputs),))]


_RULES: dict[str, Rule] = {
    "ArrayFeatureExtractor": _array_feature_extractor,
    "CastMap": _cast_map,
    "DictVectorizer": _dict_vectorizer,
    "FeatureVectorizer": _feature_vectorizer,
    "Imputer": like_input,
    "LinearRegressor": _linear_regressor,
    "Normalizer": _as_floats,
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "Scaler": _as_floats,
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
    "ZipMap": _zip_map,
}
CLASSICAL_RULES = {f"{DOMAIN}.{name}": rule for name, rule in _RULES.items()}
