"""The runtimes, by the names that users choose them with. A runtime's code is imported only when it is used."""

from collections.abc import Collection, Mapping
from pkgutil import resolve_name
from typing import NamedTuple

from engine.base.errors import InputError, suggestion
from engine.formats.table import FORMATS
from engine.ir.in_place import InPlaceRule
from engine.ir.model import Model
from engine.runtimes.in_place import OPERATORS, with_own_rules
from engine.runtimes.runtime import Runtime, Setup


class RuntimeEntry(NamedTuple):
    title: str
    format: str  # of the models that it runs
    runtime: str  # module:name within this package


COMPILED = "compiled"
# The first for a format is its default. A format without one gets a runtime that follows any plan.
RUNTIMES = {
    "tflm": RuntimeEntry("TFLite Micro", "tflite", "tflm.runtime:MicroRuntime"),
    "onnxruntime": RuntimeEntry("ONNX Runtime", "onnx", "onnxruntime.runtime:OnnxRuntime"),
    COMPILED: RuntimeEntry("Compiled code", "tflite", "compiled.runtime:CompiledRuntime"),
}


def runtime_class(file_format: str, name: str | None = None) -> type[Runtime]:
    if name is None:
        entry = next((each for each in RUNTIMES.values() if each.format == file_format), None)
    else:
        _require_among(RUNTIMES, name, "runtime")
        entry = RUNTIMES[name]
        if entry.format != file_format:
            formats = f"takes only {FORMATS[entry.format].title}s, and this is read as: {FORMATS[file_format].title}"
            raise InputError(f"{name} {formats}", option="runtime")
    return resolve_name(f"{__package__}.{entry.runtime}") if entry else Runtime


def runtime_for(model: Model, setup: Setup = Setup(), name: str | None = None) -> Runtime:  # noqa: B008
    kind = runtime_class(model.format, name)
    if (setup.measure or setup.session) and not kind.can_measure:
        raise InputError("applies only to ONNX models", option="measure" if setup.measure else "session")
    if not kind.libraries:
        given = {
            "kernels": setup.kernels,
            "release": setup.release,
            "accept": setup.accept,
            "operator_bytes": setup.operator_bytes,
            "measured_ram": setup.measured,
        }
        for option in filter(given.get, given):
            raise InputError("applies only to TensorFlow Lite models", option=option)
    elif setup.kernels is not None:
        _require_among(kind.libraries, setup.kernels, "kernels")
    for proviso in setup.accept:
        _require_among(kind.provisos, proviso, "accept")
    return kind(model, setup)


def _require_among(known: Collection[str], name: str, option: str) -> None:
    if name not in known:
        raise InputError(f"{name!r} is not one of {', '.join(known)}{suggestion(name, known)}", option=option)


def in_place_rules(runtime: Runtime, target: str, own: Mapping[str, str]) -> dict[str, InPlaceRule]:
    """By operator, what the runtime allows, with the user's own entries. A target stands for its runtime."""
    rules = runtime.in_place_rules()
    if runtime.libraries and target != "tflm":
        rules = OPERATORS
    elif target == "tflm" and not runtime.libraries:
        from engine.runtimes.tflm import in_place
        from engine.runtimes.tflm.libraries.table import DEFAULT_LIBRARY, LIBRARIES

        # TensorFlow Lite writes its operators in capitals.
        rules = {op: rule for op, rule in rules.items() if not op.isupper()}
        rules = {**rules, **in_place.in_place_rules(LIBRARIES[DEFAULT_LIBRARY])}
    return with_own_rules(rules, own)
