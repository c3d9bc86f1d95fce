"""What the user is told is in the way, and whether shrinking is worth a try."""

import pytest

import engine
from engine.deploy.tflite import interpreter
from engine.formats.tflite.tables import NEWER, NewerField
from engine.transforms.search import CutSearch
from tests.formats.tflite.models import edited
from tests.transforms.networks import Net, bottleneck
from workbench.cli import main


@pytest.fixture(autouse=True)
def no_interpreter(monkeypatch):
    monkeypatch.setattr(interpreter, "is_installed", lambda: False)


def reason(content, **options):
    return engine.shrink(engine.load(content), engine.Options(**options)).reason


def printed(capsys, path, content, command, *options):
    path.write_bytes(content)
    main([command, str(path), *options])
    return " ".join(capsys.readouterr().out.split())


def test_a_resize_that_cannot_be_cut_by_rows_is_blamed_and_not_the_limit_on_work():
    net = Net((1, 16, 16, 2))
    large = net.resize("RESIZE_BILINEAR", net.conv(net.conv(net.input, 16), 16), (48, 48), align_corners=True)
    said = reason(net.content(net.mean(net.conv(large, 2))), ram="20KiB", extra_work="1%")
    assert "The RESIZE_BILINEAR 'RESIZE_BILINEAR_2' can be cut exactly only by channels" in said
    assert "extra work" not in said


def test_the_limit_on_work_is_blamed_only_where_lifting_it_helps():
    net = Net((1, 32, 32, 3))
    wide = net.conv(net.conv(net.input, 24), 24)
    content = net.content(net.mean(net.conv(wide, 2)))
    options = {"ram": "12KiB", "operators": "SLICE,PAD,ADD"}  # without a join, no halo is carried over
    strict, lenient = (
        engine.shrink(engine.load(content), engine.Options(extra_work=limit, **options)) for limit in (0, 9)
    )
    assert lenient.after < strict.after
    assert "extra work, and 0% is allowed" in strict.reason
    assert "extra work" not in lenient.reason


def test_an_input_that_is_most_of_the_peak_is_named():
    net = Net((1, 64, 64, 8))
    said = reason(net.content(net.mean(net.conv(net.input, 2, stride=(2, 2)))), ram="20KiB")
    assert "The model's input 'x0' must exist whole, and takes 32,768 bytes." in said
    assert "However it is cut, it needs at least" in said


def test_a_longer_search_is_suggested_only_above_the_bound():
    content = bottleneck()
    assert "a longer one may find more" in reason(content, ram="16KiB", effort=1e-5)
    assert "may find more" not in reason(content, ram="4KiB", effort=1e-5)
    assert reason(content, ram="1KiB", effort=1e-5).endswith("they alone are over the budget.")


def test_shrinking_is_suggested_only_where_the_persistent_bytes_and_the_input_fit(tmp_path, capsys):
    content = bottleneck()
    least = engine.plan(engine.load(content)).ram.parts["persistent"] + 32 * 32 * 3
    for budget, is_suggested in ((1000, False), (least - 1, False), (least, True)):
        text = printed(capsys, tmp_path / "m.tflite", content, "plan", "--ram", str(budget))
        assert ("shrink may make it fit" in text) == is_suggested


def test_a_model_that_cannot_be_written_back_is_refused_before_the_search(tmp_path, capsys, monkeypatch):
    newer = {NEWER: (NewerField(20, b"\x04\0\0\0", False),)}
    content = edited(bottleneck(), lambda model: model["subgraphs"][0]["operators"][1].update(newer))
    monkeypatch.setattr(CutSearch, "descend", None)
    with pytest.raises(engine.InputError, match="field 20 of a newer schema"):
        engine.shrink(engine.load(content))
    text = printed(capsys, tmp_path / "m.tflite", content, "plan", "--advise")
    assert "memplan shrink cannot take this model" in text
    assert "field 20 of a newer schema" in text
    assert "finds no smaller model" not in text
