import engine
from sample_graphs.make_models import models
from workbench.dashboard.session.files import samples

LENGTHS = {"sequence_length": 2, "past_sequence_length": 3, "total_sequence_length": 5}


def test_the_sample_models_are_what_their_script_writes():
    for name, content in models().items():
        dims = LENGTHS if name.endswith(".onnx") else {}
        stored, made = (engine.load(source, dims=dims, name=name) for source in (samples()[name].path, content))
        assert engine.nodes_csv(engine.plan(stored)) == engine.nodes_csv(engine.plan(made))
