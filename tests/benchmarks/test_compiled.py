import pytest

from benchmarks.compiled import further_models
from benchmarks.harness import MissingInputError
from engine.formats.tflite.editor import write_file
from tests.codegen.drafts import RandomDraft


def test_a_folder_of_models_shows_what_was_refused_or_not_compared(tmp_path, monkeypatch):
    with pytest.raises(MissingInputError):
        list(further_models(tmp_path))
    right, refused = RandomDraft(), RandomDraft()
    right.conv(right.new_input((1, 8, 8, 3), "int8"), 4)
    refused.result("EQUAL", [refused.new_input((4,), "float32")] * 2, (4,), "bool")
    (tmp_path / "a.tflite").write_bytes(write_file(right.file()))
    (tmp_path / "b.tflite").write_bytes(write_file(refused.file()))
    first, second = further_models(tmp_path)
    assert int(first["Compiled"]) < int(first["Micro"].replace(",", ""))
    assert second["Compiled"] == "REFUSED"
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "NOT COMPARED" in next(further_models(tmp_path))["Compiled"]
