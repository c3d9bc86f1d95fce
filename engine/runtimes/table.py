"""The runtimes, by the names that users choose them with. A runtime's code is imported only when it is used."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from pkgutil import resolve_name
from typing import NamedTuple

from engine.base.errors import InputError, suggestion
from engine.formats.table import FORMATS
from engine.ir.in_place import InPlaceRule
from engine.ir.model import Model
from engine.runtimes.in_place import OPERATORS, with_own_rules
from engine.runtimes.runtime import Runtime
from engine.runtimes.setup import Setup


class RuntimeEntry(NamedTuple):
    title: str
    format: str  # of the models that it runs
    runtime: str  # module:name within this package
    options: tuple[str, ...]  # those of `Setup` that it takes


COMPILED = "compiled"
# The first for a format is its default. A format without one gets a runtime that follows any plan.
RUNTIMES = {
    "tflm": RuntimeEntry(
        "TFLite Micro",
        "tflite",
        "tflm.runtime:MicroRuntime",
        ("kernels", "release", "accept", "operator_bytes", "measured_ram"),
    ),
    "onnxruntime": RuntimeEntry("ONNX Runtime", "onnx", "onnxruntime.runtime:OnnxRuntime", ("measure", "session")),
    COMPILED: RuntimeEntry(
        "Compiled code",
        "tflite",
        "compiled.runtime:CompiledRuntime",
        ("kernels", "input_by_rows", "kernel_scratch", "keep_channels"),
    ),
}


def runtimes_of(file_format: str) -> dict[str, RuntimeEntry]:
    return {name: entry for name, entry in RUNTIMES.items() if entry.format == file_format}


def _entry(file_format: str, name: str | None) -> RuntimeEntry | None:
    if name is None:
        return next(iter(runtimes_of(file_format).values()), None)
    _require_among(RUNTIMES, name, "runtime")
    entry = RUNTIMES[name]
    if entry.format != file_format:
        formats = f"takes only {FORMATS[entry.format].title}s, and this is read as: {FORMATS[file_format].title}"
        raise InputError(f"{name} {formats}", option="runtime")
    return entry


def runtime_class(file_format: str, name: str | None = None) -> type[Runtime]:
    entry = _entry(file_format, name)
    return resolve_name(f"{__package__}.{entry.runtime}") if entry else Runtime


def runtime_options(file_format: str, name: str | None = None) -> tuple[str, ...]:
    entry = _entry(file_format, name)
    return entry.options if entry else ()


def runtime_for(model: Model, setup: Setup = Setup()) -> Runtime:  # noqa: B008
    kind, taken = runtime_class(model.format, setup.runtime), runtime_options(model.format, setup.runtime)
    for option in (each.name for each in fields(Setup) if each.name != "runtime"):
        value = getattr(setup, option)
        if (value or type(value) is int) and option not in taken:
            raise not_taken(option, model.format)
    if kind.libraries and setup.kernels is not None:
        _require_library(model.format, kind, setup.kernels)
    for proviso in setup.accept:
        _require_among(kind.provisos, proviso, "accept")
    return kind(model, setup)


def _require_library(file_format: str, kind: type[Runtime], kernels: str) -> None:
    if kernels not in kind.libraries:
        for name in runtimes_of(file_format):
            if kernels in runtime_class(file_format, name).libraries:
                own = ", ".join(kind.libraries)
                raise InputError(f"{kernels!r} belongs to the runtime {name}; this one has {own}", option="kernels")
    _require_among(kind.libraries, kernels, "kernels")


def not_taken(option: str, file_format: str) -> InputError:
    """The refusal of an option that only other runtimes take."""
    if names := [name for name, entry in runtimes_of(file_format).items() if option in entry.options]:
        return InputError(f"applies only to the runtime {' or '.join(names)}", option=option)
    titles = dict.fromkeys(f"{FORMATS[each.format].title}s" for each in RUNTIMES.values() if option in each.options)
    return InputError(f"applies only to {' and '.join(titles)}", option=option)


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
