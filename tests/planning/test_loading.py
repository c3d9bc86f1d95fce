import json

import numpy as np
import pandas as pd
import pytest

import memplan
from engine.planning.loading import load_all
from memplan import InputError, Options
from tests.formats.onnx.models import parse
from tests.graphs import chain, graph, node

LIST = b"id,lower,upper,size\na,0,2,64\nb,1,3,32\nc,2,4,64\n"


def open_graph(*dims):
    """Each dimension is the length of one input, and all are alive together."""
    tensors = {f"in_{dim}": {"shape": [dim], "dtype": "int8"} for dim in dims}
    return graph([node("use", " ".join(tensors))], " ".join(tensors), target="generic", **tensors)


def peak(model):
    return memplan.plan(model, Options(align=1)).peak


def test_both_packages_give_the_same_names():
    import engine

    assert memplan.__all__ == engine.__all__ == dir(memplan)
    assert all(getattr(memplan, name) is getattr(engine, name) for name in engine.__all__)
    assert not hasattr(memplan, "no_such_name")


def test_a_dict_is_read_and_later_changes_to_it_do_not_count():
    document = chain(100, {"size": np.int64(20)}, target="generic")
    model = memplan.load(document)
    document["tensors"]["t0"]["size"] = 1
    assert (model.format, model.path, peak(model)) == ("graph", None, 120)


def test_a_model_proto_and_its_bytes_are_read():
    proto = parse("g (float[n] x) => (float[n] y) { y = Relu(x) }")
    for given in (proto, proto.SerializeToString(), bytearray(proto.SerializeToString())):
        assert peak(memplan.load(given, dims={"n": 10})) == 80


@pytest.mark.parametrize(("content", "kind"), [(LIST, "buffers"), (b" " + json.dumps(chain(64)).encode(), "graph")])
def test_bytes_are_told_by_their_content(content, kind):
    assert memplan.load(content).format == kind


def test_a_data_frame_is_a_buffer_list_with_or_without_ids():
    table = pd.DataFrame({"lower": [0, 1, 2], "upper": [2, 3, 4], "size": [64.0, 32.0, 2.0**40]})
    assert memplan.plan(memplan.load(table)).peak == 2**40 + 32
    assert memplan.plan(memplan.load(table.assign(id=["a", "b", "c"]))).address("c").space == "main"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (42, "not a model"),
        (b"", "empty"),
        ({"tensors": {"a": {"size": object()}}, "nodes": []}, "not JSON data"),
        ({"tensors": {}, "nodes": [{"name": "n", "flow": {}}]}, "unknown key 'flow'"),
        (pd.DataFrame({"lower": [0], "upper": [1], "size": [1.5]}), "size"),
        (pd.DataFrame({"lower": [0], "upper": [1], "size": [None]}), "size"),
    ],
)
def test_an_unusable_object_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        memplan.load(given)


@pytest.mark.parametrize("most_in_memory", [0, 2**20])
def test_a_model_keeps_the_bytes_that_it_was_read_from(tmp_path, monkeypatch, most_in_memory):
    monkeypatch.setattr("engine.ir.source.MOST_IN_MEMORY", most_in_memory)
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(open_graph("n")))
    model = memplan.load(path, dims={"n": 1})
    content = path.read_bytes()
    with path.open("r+b") as file:
        file.write(b"junk")
    assert model.source.content[:] == content
    assert memplan.sweep(model, "n", Options(capacity=640)).largest == 640


def test_dimensions_follow_from_arithmetic_in_any_order():
    dims = {"total": "past + new", "past": "2 * (page - 1)", "new": 3, "page": "8"}
    model = memplan.load(open_graph("past", "new", "total"), dims=dims)
    assert model.sizes.dims == {"total": 17, "past": 14, "new": 3}
    assert peak(model) == 34


@pytest.mark.parametrize(
    ("dims", "words"),
    [
        ({"a": "b + 1", "b": "a"}, "depends on itself"),
        ({"a": "c + 1", "b": 1}, "'c' is neither a number nor a dimension"),
        ({"a": "b - 2", "b": 1}, "from 0 to .* not -1"),
        ({"a": "b / 2", "b": 3}, "no multiple"),
        ({"a": "b // 0", "b": 3}, "divides by zero"),
        ({"a": "b ** 99", "b": 3}, "nor arithmetic"),
        ({"a": "len(b)", "b": 3}, "nor arithmetic"),
        ({"a": "b * b * b", "b": 2**40}, "overflows"),
        ({"a": 1.5, "b": 1}, "whole numbers"),
        ({"a": 1, "b": 1, "c": 1}, "c: the graph has no such dimension"),
        ({"a": 1, "bb": 1}, "did you mean 'b'"),
    ],
)
def test_dimensions_that_cannot_hold_are_refused(dims, words):
    with pytest.raises(InputError, match=words) as raised:
        memplan.load(open_graph("a", "b"), dims=dims)
    assert raised.value.option == "dims"


def test_each_of_several_models_takes_the_sizes_that_it_has():
    documents = [open_graph("a"), open_graph("b"), LIST]
    assert [model.sizes.dims for model in load_all(documents, dims={"a": 1, "b": 2})] == [{"a": 1}, {"b": 2}, {}]
    with pytest.raises(InputError, match="c: the graph has no such"):
        load_all(documents, dims={"a": 1, "b": 2, "c": 3})
