"""The option `integer_io`: the model without the conversions at its ends takes the road of any other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from engine.base.errors import InputError, about
from engine.formats.tflite.editor import ORDER_METADATA, write_file
from engine.formats.tflite.ends import EndsEditor
from engine.formats.tflite.file import ModelFile
from engine.formats.tflite.reader import parsed
from engine.ir.ends import End, Ends
from engine.ir.model import Model
from engine.ir.source import Source
from engine.planning.loading import load
from engine.planning.option_parts import INTEGER_IO_FORMAT
from engine.runtimes.runtime import Footprint, Placed, ReleaseNeed, Runtime
from engine.runtimes.setup import Setup
from engine.runtimes.table import runtime_for
from engine.runtimes.tflm.older import LazyNeeds
from engine.runtimes.tflm.stored import has_vela_plan

_TASK_METADATA = "TFLITE_METADATA"
_AS_IT_IS = Placed(None, {}, {}, is_stored=True)
_EDITED: WeakKeyDictionary[Source, Model] = WeakKeyDictionary()  # by the source as given, to which none refers


def with_integer_ends(model: Model) -> Model:
    """Its `ends` say how to scale. Unless one of them is changed, it is the same file."""
    if model.ends:
        return model
    if model.format != INTEGER_IO_FORMAT:
        raise InputError("applies only to TensorFlow Lite models", option="integer_io")
    file = parsed(model.source).file
    editor = EndsEditor(file)
    ends = editor.ends
    if not ends.changed:
        _require_integers(ends)
        return replace(model, ends=ends)
    if objection := _objection(file):
        raise InputError(f"cannot change this model: {objection}", option="integer_io")
    if model.source not in _EDITED:
        with about(model.name):
            _EDITED[model.source] = load(replace(model.source, content=write_file(editor.edited())))
    edited = _EDITED[model.source]
    stale_plan = "it is for the model with its old inputs and outputs" if model.stored else ""
    return replace(edited, ends=ends, given=model, notes=(*edited.notes, *_notes(file)), stale_plan=stale_plan)


def ends_to_drop(model: Model) -> list[End]:
    """Those that `with_integer_ends` would change in a model of the right format."""
    file = parsed(model.source).file
    return [] if _objection(file) else EndsEditor(file).ends.changed


def setup_for_edited(model: Model, setup: Setup) -> Setup:
    """A measurement was made with the file as given. What it leaves unexplained carries over."""
    if model.given is None or setup.measured_ram is None:
        return setup
    runtime_for(model, setup)  # which refuses the measurement if it takes none
    unmeasured = replace(setup, measured_ram=None)
    given, edited = (runtime_for(each, unmeasured).footprint(_AS_IT_IS).total for each in (model.given, model))
    return replace(setup, measured_ram=max(0, setup.measured_ram - given + edited))


def beside_given_files(ram: Footprint, models: Sequence[Model], setup: Setup) -> Footprint:
    """With `as_given` for the files as they came. Several take turns in one arena."""
    files = [model.given or model for model in models]
    runtimes: list[Runtime] = [runtime_for(each, Setup() if ram.given_runtime else setup) for each in files]
    given = runtimes[0].shared_footprint([(each, _AS_IT_IS) for each in runtimes])
    if given.failure and ram.given_runtime:
        return ram
    given = given.with_model_array(sum(each.source.bytes_in_ram for each in files))
    return replace(ram, as_given=given.as_given, releases=_releases(ram, given))


def _releases(ram: Footprint, given: Footprint) -> LazyNeeds:
    def needs() -> Iterator[ReleaseNeed]:
        as_given = {each.release: each.as_given for each in given.releases}
        return (each._replace(as_given=as_given.get(each.release, given.as_given)) for each in ram.releases)

    return LazyNeeds(needs)


def _require_integers(ends: Ends) -> None:
    both = (*ends.inputs, *ends.outputs)
    if any(each.reason for each in both) and all(each.scale is None for each in both):
        label, text = next(said for said, end in zip(ends.instructions(), both, strict=True) if end.reason)
        cure = "convert the model again, to int8 with a representative dataset"
        raise InputError(f"finds no QUANTIZE or DEQUANTIZE to drop: {label} {text}; {cure}", option="integer_io")


def _objection(file: ModelFile) -> str:
    if has_vela_plan(file):
        return "the NPU's command stream fixes its addresses; drop its float ends before Vela compiles it"
    if ORDER_METADATA in file.metadata:
        return f"the metadata {ORDER_METADATA} names operators by position"
    if any(0 in operator.callees for subgraph in file.subgraphs for operator in subgraph.operators):
        return "an operator calls its first subgraph, and relies on the types of its inputs and outputs"
    return ""


def _notes(file: ModelFile) -> Iterator[str]:
    if _TASK_METADATA in file.metadata:
        yield f"The metadata {_TASK_METADATA} is kept as it is, and still describes the old inputs and outputs."
    if any(each["subgraph_index"] for each in file.rest.get("signature_defs") or ()):
        yield "Signatures of other subgraphs than the first keep their inputs and outputs."
