"""The formats that can be shrunk."""

from pkgutil import resolve_name

from engine.base.errors import InputError
from engine.formats.table import FORMATS
from engine.ir.model import Model
from engine.runtimes.table import runtime_class
from engine.transforms.rewriter import Rewriter

# Each is module:class within this package, and is imported when first used.
REWRITERS = {
    "onnx": "onnx.rewriter:OnnxRewriter",
    "tflite": "tflite.rewriter:MicroRewriter",
}


def can_shrink(model: Model) -> bool:
    return model.format in REWRITERS


def rewriter_type(model: Model, runtime: str | None = None) -> type[Rewriter]:
    if not can_shrink(model):
        known = " and ".join(f"{FORMATS[name].title}s" for name in REWRITERS)
        raise InputError(f"a {FORMATS[model.format].title} cannot be shrunk; shrinking rewrites only {known}")
    if runtime_class(model.format, runtime).makes_schedule:
        raise InputError("does not apply: compiled code already runs by rows, and needs no rewrite", option="runtime")
    return resolve_name(f"{__package__}.{REWRITERS[model.format]}")
