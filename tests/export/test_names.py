import csv
import io
import re
from itertools import product

import pytest

import engine
from engine.base.c_text import c_symbol
from engine.formats.csv_text import csv_text, escape, unescape
from tests.graphs import graph, model_of, node

NAMES = ["".join(each) for length in range(1, 5) for each in product("a;\t\n'\"=, ", repeat=length)]


def test_file_names_give_different_symbols():
    stems = ["модель", "сеть", "模型1", "网络1", "1", "café", "cafè", "caf", "ß", "ss", "unet++", "unet", "-", "_", "x"]
    stems += ["\udcff", "\udcfe", "a" * 200 + "1", "a" * 200 + "2"]
    symbols = set(map(c_symbol, stems))
    assert len(symbols) == len(stems)
    assert all(re.fullmatch(r"[A-Z0-9]+(_[A-Z0-9]+)*", symbol) for symbol in symbols)


def test_plain_names_keep_their_symbols():
    assert list(map(c_symbol, ["model", "2 my-Model.v1", "_a__b_"])) == ["MODEL", "2_MY_MODEL_V1", "A_B"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_however_the_lines_are_split(delimiter):
    for name in NAMES:
        text = csv_text({name: [name], "second": [name]})
        cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]
        assert cells and not any(cell.lstrip().startswith("=") for cell in cells), name


def test_every_name_comes_back():
    assert [unescape(escape(name)) for name in NAMES] == NAMES


@pytest.mark.parametrize(("cell", "name"), [("a;=4", "a;=4"), ("a;'=4", "a;'=4"), ("'=a;=4", "=a;=4"), ("'a", "'a")])
def test_cells_of_earlier_releases_read_as_before(cell, name):
    assert unescape(cell) == name


@pytest.mark.parametrize("export", [engine.buffers_csv, engine.nodes_csv])
def test_a_plan_with_such_names_passes_the_check(tmp_path, export):
    nodes = [node("n;@1", "x", "a;=4+4", op="Relu"), node("m\t=2", "a;=4+4", "y;-1", op="Relu")]
    model = model_of(graph(nodes, "x", "y;-1", **{"x": 8, "a;=4+4": 8, "y;-1": 8}))
    options = engine.Options(in_place=True, reorder=True)
    text = export(engine.plan(model, options))
    assert not re.search(r"[;\t][=@-]", text)
    (tmp_path / "plan.csv").write_text(text)
    assert not engine.verify(model, tmp_path / "plan.csv", engine.Options(in_place=True)).faults
