import pytest

import engine
from benchmarks.models import light_files, load

RUNNABLE = [
    "centerface_postprocess",
    "fastestdet",
    "gtcrn_stream",
    "llama_export_dynamic",
    "micro_kws_qdq",
    "micro_kws_qoperator",
    "qlstm_scan",
    "silero_vad",
    "squeezenet_fp16",
    "tiny_gpt2_past",
    "ultraface_rfb_320",
    "yunet_n_dynamic",
]


@pytest.mark.parametrize("path", light_files(), ids=lambda path: path.stem)
def test_light_models_plan_near_their_bound(path):
    assert engine.plan(load(path)).overhead <= 0.01


@pytest.mark.parametrize("name", ["albert_no_weights", "phi35_mini_no_weights"])
def test_models_without_their_weights_plan_near_their_bound(public_data, name):
    assert engine.plan(load(public_data / "onnx" / f"{name}.onnx")).overhead <= 0.01


@pytest.mark.parametrize("name", RUNNABLE)
def test_public_models_plan_near_their_bound_and_run(public_data, name):
    """The run binds each output at its planned shape, which the runtime refuses if the kernel wants another."""
    pytest.importorskip("onnxruntime")
    plan = engine.plan(load(public_data / "onnx" / f"{name}.onnx"))
    assert plan.overhead <= 0.01
    result = engine.run(plan)
    assert result.passed, result.message
