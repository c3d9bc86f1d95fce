"""Compiled models: the frame around the graph, the weights that stay unread, and damaged files."""

import io
import json
import random
import struct
import time
import tracemalloc

import pytest

import engine
from engine.base.errors import InputError
from engine.formats.graphengine.container import model_defs, without_weights
from tests.formats.graphengine.dumps import as_om, compressed, data, desc, dump, encoded, field, op, result, varint
from workbench.cli import main

GREEDY = engine.Options(strategy="greedy")


def network(values=b""):
    """A chain with a weight and a workspace, as a build leaves it. Every reader describes its inputs too."""
    big, small = desc(1000, size=4032), desc(100, size=448)
    weight = op("w", "Const", out=[small], output_i=[0])
    weight["attr"] = [{"key": "value", "value": {"t": {"data": values}}}]

    def step(name, inputs, read, read_at, made, at, **fields):
        fields |= {"input_desc": read, "input_i": read_at, "output_i": [at]}
        return op(name, "Conv", inputs, [made], attr={"kernel": f"te_{name}", "pads": [0, 1]}, **fields)

    ops = [
        data(out=[small], output_i=[9216], attr={"index": 0}),
        weight,
        step("a", "x w", [small, small], [9216, 512], big, 0, workspace=[4096], workspace_bytes=[3000]),
        step("b", "a", [big], [0], big, 4096),
        step("c", "b", [big], [4096], small, 8192),
        step("y", "c", [small], [8192], small, 9728),
        result("y", input_i=[9728]),
    ]
    return compressed(dump(*(each | {"id": index} for index, each in enumerate(ops)), attr={"memory_size": 10240}))


def patched(content, place, form, value):
    changed = bytearray(content)
    struct.pack_into(form, changed, place, value)
    return bytes(changed)


@pytest.mark.parametrize(("bits", "version"), [(32, 1), (32, 2), (64, 2)])
def test_sizes_and_workspaces_come_through_either_table(bits, version):
    model = engine.load(as_om(network(), bits=bits, version=version))
    stored = engine.verify(model)
    assert (model.content.tensors["a:0"].size, model.content.nodes[0].workspaces[0].size) == (4032, 3000)
    assert (stored.peak, stored.address("a:workspace0").offset, stored.faults) == (10240, 4096, ())
    assert (engine.plan(model).peak, stored.not_counted) == (9216, ())


@pytest.mark.parametrize("name", ["model.om", "MODEL.OM", "model", "model.bin", "model.onnx", "model.txt", "model.h"])
def test_the_name_does_not_matter(tmp_path, capsys, name):
    (tmp_path / name).write_bytes(as_om(network()))
    assert main(["check", str(tmp_path / name), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["peak"] == 10240
    assert engine.load(as_om(network()), name=name).format == "graphengine-binary"


def test_a_list_that_starts_like_the_magic_is_still_a_list():
    assert engine.plan(engine.load(b"IMOD buffers\nid,lower,upper,size\na,0,1,64\n")).peak == 64


def test_weights_are_not_read_however_large(tmp_path):
    class Counted(io.FileIO):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    path, beyond = tmp_path / "large.om", 5 * 2**30
    content = as_om(network(values=bytes(2**23)), beyond=beyond)
    with path.open("wb") as file:
        file.write(content)
        file.truncate(len(content) + beyond)  # a hole, which takes no disk
    with Counted(path) as file:
        without_weights(file)
    assert file.count < 10_000
    assert engine.verify(engine.load(path)).peak == 10240


def test_weights_in_memory_are_not_copied():
    content = as_om(network(values=bytes(2**23)), weights=bytes(2**23))
    engine.load(as_om(network()))
    tracemalloc.start()
    engine.load(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_a_file_that_is_shortened_meanwhile_is_refused():
    class Shrinking(io.BytesIO):
        def read(self, size):
            self.truncate(400)
            return super().read(size)

    with pytest.raises(InputError, match="changed while"):
        without_weights(Shrinking(as_om(network())))


def nested(levels, filling):
    value = field(2, bytes(filling))
    for _ in range(levels):
        value = field(10, field(2, field(2, value)))
    return field(11, field(2, value))


def resized(name, **fields):
    message = network()
    next(each for each in message["graph"][0]["op"] if each["name"] == name)["output_desc"][0].update(fields)
    return as_om(message)


SOUND = as_om(network())
REFUSED = {
    "encrypted": (as_om(b"\x99" * 99, encrypted=1), "is encrypted"),
    "encrypted whole": (bytes(range(1, 255)), "encrypted as a whole"),
    "tiny": (as_om(network(), kind=2), "tiny model"),
    "flow": (as_om(network(), kind=3), "DataFlow"),
    "nano": (as_om(network(), kind=4), "Nano"),
    "bundle": (as_om(network(), kind=5), "bundle of separate models"),
    "later kind": (as_om(network(), kind=77), "unknown kind 77"),
    "half a header": (SOUND[:100], "within its header"),
    "cut off": (SOUND[:-1], "may be cut off"),
    "appended to": (SOUND + b"\0", "its header says"),
    "header's size": (patched(SOUND, 4, "<I", 512), "its header is not"),
    "models": (patched(SOUND, 156, "<I", 2**32 - 1), "ends before the table"),
    "too few models": (patched(as_om(network(), network()), 156, "<I", 1), "partitions end at byte"),
    "entries": (patched(SOUND, 256, "<I", 2**32 - 1), "cannot have 4,294,967,295 entries"),
    "partition": (patched(SOUND, 280, "<Q", 2**64 - 1), "runs past the end"),
    "no graph": (patched(SOUND, 288, "<I", 9), "lists 0 graphs"),
    "no ops": (as_om(b""), "no graph with ops"),
    "length": (as_om(varint(7 * 8 + 2) + varint(2**63)), "runs past the end"),
    "endless number": (as_om(b"\x10" + b"\xff" * 99), "does not end"),
    "nesting": (as_om(nested(2000, 0)), "nested too deeply"),
    "large nesting": (as_om(nested(2000, 2**15)), "nested too deeply"),
    "kind of value": (as_om(field(7, field(6, field(1, b"f") + field(21, b"1")))), "op 'f', 'id' has a value of the"),
    "twice": (as_om(encoded(network()) + field(1, b"again")), "'name' is given more than once"),
    "name": (as_om(field(1, b"\xff")), "not UTF-8"),
    "negative": (resized("a", size=-7), r"output_desc\[0\].size"),
    "size": (resized("a", size=1984), "size and the shape of 'a:0' disagree"),
    "weight": (resized("w", shape={"dim": [36]}), "size and the shape of 'w:0' disagree"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_read_gets_its_own_answer(tmp_path, case):
    content, cause = REFUSED[case]
    (tmp_path / "model.om").write_bytes(content)
    for given in (tmp_path / "model.om", content):
        with pytest.raises(InputError, match=f"model.om: .*{cause}"):
            engine.load(given, name="model.om")


def test_an_om2_package_is_named():
    with pytest.raises(InputError, match="OM2 package"):
        engine.load(b"PK\x03\x04", name="model.om2")


def test_an_operator_library_may_ask_for_more_than_the_shape():
    assert engine.load(resized("c", size=512)).content.tensors["c:0"].size == 512


@pytest.mark.parametrize(
    ("index", "change", "sign"),
    [
        (4, {"input": ["a:0"]}, "op 'c' reads input 0 at 4,096"),
        (0, {"type": "Dota"}, "looks like an input"),
        (6, {"type": "NetOutpot"}, "no NetOutput"),
        (2, {"workspace_bytes": []}, "offset of a workspace, but no size"),
    ],
)
def test_a_file_that_contradicts_itself_says_so_in_every_plan(index, change, sign):
    message = network()
    message["graph"][0]["op"][index] |= change
    assert engine.load(SOUND).notes == ()
    assert sign in engine.plan(engine.load(as_om(message))).notes[0]


def damaged(content, generator):
    (graph,) = model_defs(content)
    changed = bytearray(content)
    place = generator.choice(generator.choice([graph, graph, graph, range(graph.start)]))
    match generator.randrange(8):
        case 0:
            return content[: generator.choice([place, generator.randrange(len(content))])]
        case 1:
            changed[place : place + 9] = varint(2**62)
        case 2:
            changed[place : place + 64] = generator.choice([bytes, generator.randbytes])(64)
        case 3:
            changed[place] = generator.randrange(256)
        case _:
            changed[place] ^= 1 << generator.randrange(8)
    return bytes(changed)


def demands(plan):
    """The life and size of each buffer, whatever its name."""
    problems = {name: each.space.problem for name, each in plan.spaces.items()}
    return {name: sorted(zip(p.lower, p.upper, p.size, strict=True)) for name, p in problems.items()}


@pytest.mark.parametrize("is_real", [False, True], ids=["made", "real"])
def test_a_damaged_file_is_refused_or_shown_up_or_planned_as_before(request, tmp_path, is_real):
    content = SOUND
    if is_real:
        content = (request.getfixturevalue("public_data") / "graphengine" / "nanotrack_head.om").read_bytes()
    sound, generator, outcomes = demands(engine.plan(engine.load(content), GREEDY)), random.Random(0), []
    for _ in range(100):
        (tmp_path / "model.om").write_bytes(damaged(content, generator))
        started = time.process_time()
        try:
            model = engine.load(tmp_path / "model.om")
            is_same, faults = demands(engine.plan(model, GREEDY)) == sound, engine.verify(model).faults
            outcomes.append("same" if is_same else "shown up" if faults or model.notes else "wrong")
        except InputError as error:
            outcomes.append("refused" if "model.om" in str(error) else "unnamed")
        assert time.process_time() - started < 2
    assert {"same", "refused"} <= set(outcomes) <= {"same", "refused", "shown up"}


def test_a_real_model_passes_and_can_be_smaller(public_data):
    model = engine.load(public_data / "graphengine" / "nanotrack_head.om")
    stored, best = engine.verify(model), engine.plan(model)
    assert (stored.peak, stored.faults, stored.not_counted) == (563_200, (), ())
    assert (best.peak, best.optimal) == (529_920, True)
