from hashlib import sha256

import pytest

from benchmarks import cmsis_counts
from benchmarks.compiled_costs import fitted
from benchmarks.compiled_speed import further_models, measured
from benchmarks.harness import MissingInputError
from engine.formats.tflite.editor import write_file
from tests.codegen.board.emulator import needs_board
from tests.codegen.drafts import RandomDraft


@needs_board
def test_only_a_model_with_recorded_counts_has_ratios(tmp_path, monkeypatch):
    d = RandomDraft()
    d.conv(d.new_input((1, 8, 8, 8), "int8"), 8)
    content = write_file(d.file())
    (tmp_path / "renamed.tflite").write_bytes(content)
    with pytest.raises(MissingInputError):
        list(further_models(tmp_path))
    peer = cmsis_counts.Recorded("own", "", 1_000_000, 1_000_000)
    monkeypatch.setitem(cmsis_counts.RECORDED, sha256(content).hexdigest()[:12], peer)
    own, mean, costs = further_models(tmp_path)
    assert own | {"Model": "**All**"} == mean
    assert 1 < float(own["portable"]) < float(own["dsp"]) < float(own["helium"]) < 16 * 1_000_000 / 8**4 / 9
    assert "TOO MUCH" not in str(costs)


@needs_board
@pytest.mark.parametrize(("kernels", "least"), [("portable", 1.1), ("dsp", 2.9), ("helium", 3)])
def test_the_keyword_spotter_stays_quick(kernels, least, public_data):
    path = public_data / "tflite" / "kws_ref_model.tflite"
    found = measured(path, cmsis_counts.recorded(path.read_bytes()), kernels)
    assert found.ratio > least
    assert abs(found.error) < 0.15


def test_costs_are_found_again_and_none_is_negative():
    turn, element, idle = (("kernel", loop) for loop in ("turn", "element", "idle"))
    equations = [
        ({turn: 1, element: count, idle: count % 3}, 200 + 7 * count - count % 3) for count in range(50, 900, 7)
    ]
    assert fitted(equations) == pytest.approx({turn: 200, element: 7, idle: 0}, rel=0.02)
