import re
from types import SimpleNamespace

import pytest
import tflite
from flatbuffers import number_types

from engine.formats.tflite.editor import new_operator, renumbered, write_file
from engine.formats.tflite.file import read_file
from engine.formats.tflite.schema import DTYPES, SchemaField, fields, members, options_table
from tests.formats.tflite.models import build, chain, edited


def test_each_kind_of_field_is_recognised():
    assert fields("Conv2DOptions")["dilation_h_factor"] == SchemaField(5, "scalar", "i", 1)
    assert fields("QuantizationParameters")["zero_point"] == SchemaField(3, "numbers", "q")
    assert fields("Tensor")["name"] == SchemaField(3, "string", "")
    assert fields("Tensor")["quantization"] == SchemaField(4, "table", "QuantizationParameters")
    assert fields("Model")["subgraphs"] == SchemaField(2, "tables", "SubGraph")
    assert fields("Operator")["builtin_options"] == SchemaField(4, "union", "BuiltinOptions")
    assert fields("Tensor")["external_buffer"].slot == 10


def test_operators_find_their_options():
    found = [options_table(op) for op in ("CONV_2D", "SUM", "TOPK_V2", "STABLEHLO_WHILE", "RELU")]
    assert found == ["Conv2DOptions", "ReducerOptions", "TopKV2Options", "StablehloWhileOptions", ""]


class Recorder:
    """Stands in for a builder, to hear the one call that a generated Add function makes."""

    def __getattr__(self, method):
        def record(slot, _, default):
            self.call = method.removeprefix("Prepend").removesuffix("Slot"), slot, default

        return record


def test_every_field_of_the_generated_code_has_its_slot_type_and_default():
    tables = {name: value for name, value in vars(tflite).items() if hasattr(value, "GetRootAs")}
    assert len(tables) > 150
    for table, reader in tables.items():
        for accessor in (name.removeprefix(f"{table}Add") for name in vars(tflite) if name.startswith(f"{table}Add")):
            recorder = Recorder()
            getattr(tflite, f"{table}Add{accessor}")(recorder, 0)
            number_type, slot, default = recorder.call
            field = fields(table)[re.sub("(?<=.)(?=[A-Z])", "_", accessor).lower()]
            assert field.slot == slot, (table, accessor)
            if number_type != "UOffsetTRelative":
                assert field[1:] == ("scalar", code(getattr(number_types, f"{number_type}Flags")), default)
            elif hasattr(reader, f"{accessor}AsNumpy"):
                probe = reader()
                probe._tab = SimpleNamespace(Offset=int, GetVectorAsNumpy=lambda flags, _: flags)
                assert field[1:3] == ("numbers", code(getattr(probe, f"{accessor}AsNumpy")()))
            else:
                assert (field.kind == "tables") == hasattr(reader, f"{accessor}Length"), (table, accessor)
                assert field.kind == "string" or field.type.startswith("External") or hasattr(tflite, field.type)


def code(flags):
    return flags.packer_type.format.lstrip("<")


@pytest.mark.parametrize(
    "enum", ["BuiltinOperator", "BuiltinOptions", "BuiltinOptions2", "QuantizationDetails", "SparseIndexVector"]
)
def test_members_have_the_numbers_of_the_generated_code(enum):
    generated = {number: name for name, number in vars(getattr(tflite, enum)).items() if name[0] != "_"}
    assert generated.items() - members(enum).items() <= {(0, "NONE")}


def test_types_have_the_numbers_of_the_generated_code():
    generated = {number: name.lower() for name, number in vars(tflite.TensorType).items() if name[0] != "_"}
    assert generated.items() <= set(enumerate(DTYPES))


def test_a_model_with_a_field_that_is_no_longer_written_can_be_rewritten():
    signature = {"signature_key": "serve", "deprecated_tag": "old"}
    content = edited(build(chain()), lambda model: model.update(signature_defs=[signature]))
    (kept,) = read_file(write_file(renumbered(read_file(content)))).rest["signature_defs"]
    assert fields("SignatureDef")["deprecated_tag"].slot == 3
    assert kept.items() >= signature.items()


def test_an_option_that_the_schema_has_dropped_is_carried():
    """Read as a field of a newer schema, a 4 here would pass for a reference, which cannot be moved."""
    file = read_file(build(chain()))
    (main,), first = file.subgraphs, file.subgraphs[0].operators[0]
    old = new_operator("UNSORTED_SEGMENT_PROD", first.inputs, first.outputs, num_segments=4)
    content = write_file(file._replace(subgraphs=(main._replace(operators=(old, *main.operators[1:])),)))
    assert read_file(write_file(read_file(content))).subgraphs[0].operators[0].options == {"num_segments": 4}
