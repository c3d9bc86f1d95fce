"""What an ESPHome manifest says about the firmware that runs its model, as defaults for the options."""

from collections.abc import Sequence
from dataclasses import replace

from engine.formats.esphome import Manifest, ManifestSource, read_manifest
from engine.formats.table import may_be_json
from engine.ir.model import Model
from engine.ir.source import Source
from engine.planning.options import Options
from engine.runtimes.table import runtime_class

ESPHOME_KERNELS = ("esp32", "esp32s3", "esp32p4")
_USUAL_KERNELS = "esp32s3"  # ESPHome always has ESP-NN, so the reference kernels would promise too much
# What its component micro_wake_word registers.
_OPERATORS = (
    *("ADD", "ASSIGN_VARIABLE", "AVERAGE_POOL_2D", "CALL_ONCE", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D"),
    *("FULLY_CONNECTED", "LOGISTIC", "MAX_POOL_2D", "MEAN", "MUL", "PACK", "PAD", "QUANTIZE", "READ_VARIABLE"),
    *("RESHAPE", "SPLIT_V", "STRIDED_SLICE", "VAR_HANDLE"),
)


def manifest_in(source: Source) -> Manifest | None:
    return read_manifest(source) if may_be_json(source) else None


def has_manifest(model: Model) -> bool:
    return isinstance(model.source, ManifestSource)


def without_manifest(model: Model) -> Model:
    return replace(model, source=model.source.model) if isinstance(model.source, ManifestSource) else model


def with_manifest(model: Model, options: Options) -> tuple[Model, Options]:
    """The options with what the manifest adds, and the model without it, so that nothing adds that again."""
    source, model = model.source, without_manifest(model)
    if not isinstance(source, ManifestSource) or runtime_class(model.format, options.runtime).makes_schedule:
        return model, options
    notes = []
    if options.ram is None:
        notes.append(f"The budget is the manifest's tensor_arena_size, {source.arena:,} bytes.")
        options = replace(options, ram=source.arena)
    if options.kernels is None:
        notes.append("The chip is taken for an ESP32-S3 unless you choose other kernels, such as esp32 or esp32p4.")
        options = replace(options, kernels=_USUAL_KERNELS)
    options = replace(options, operators=options.operators or _OPERATORS)
    return replace(_with_its_operators(model), notes=(*model.notes, *notes)), options


def as_esphome_runs_it(model: Model, runtime: str | None) -> Model:
    """Without the manifest, for a caller that has taken over its options. It may still be unable to load."""
    bare = without_manifest(model)
    is_interpreted = has_manifest(model) and not runtime_class(model.format, runtime).makes_schedule
    return _with_its_operators(bare) if is_interpreted else bare


def _with_its_operators(model: Model) -> Model:
    if lacking := sorted({node.op for node in getattr(model.content, "nodes", ())}.difference(_OPERATORS)):
        cause = f"ESPHome does not register {', '.join(lacking)}, so it cannot load this model."
        return replace(model, unloadable=f"{cause} For other firmware, give the .tflite file itself.")
    return model


def sharing_an_arena(models: Sequence[Model], options: Options) -> tuple[list[Model], Options]:
    """No manifest's size is meant for an arena that several models share, but its chip still counts."""
    for model in filter(has_manifest, models):
        options = replace(with_manifest(model, options)[1], ram=options.ram)
    return list(map(without_manifest, models)), options
