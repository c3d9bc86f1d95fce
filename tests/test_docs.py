"""The manual against the product."""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import engine
from workbench.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MOST_WORDS = 27_500


@pytest.fixture
def beside_samples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_graphs", tmp_path / "sample_graphs")
    monkeypatch.chdir(tmp_path)


def commands(page):
    """Each command on a sample, with the exit status that its comment states, or else 0."""
    lines = re.findall(r"^ *(?:\$ )?memplan ((?!serve).*sample_graphs/.*)$", page.read_text(), re.MULTILINE)
    return [(shlex.split(line, comments=True), int(line.partition("# exit status ")[2][:1] or 0)) for line in lines]


def programs(page):
    """The Python examples that need no file of the reader's own."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    files = (re.findall(r'load\(f?"([^"]+)"', block) for block in blocks)
    return [block for block, own in zip(blocks, files, strict=True) if all("sample_graphs/" in name for name in own)]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_on_samples_end_as_stated(page, beside_samples):
    for arguments, status in commands(page):
        assert main(arguments) == status, arguments


@pytest.mark.parametrize("page", [page for page in PAGES if programs(page)], ids=lambda page: page.name)
def test_python_examples_run_and_their_assertions_hold(page, beside_samples):
    for code in programs(page):
        exec(code, {})


def test_paths_in_the_code_map_exist():
    text = (ROOT / "docs/extending.md").read_text()
    paths = re.findall(r"`([\w.]+/[\w./]*)`", text.replace("`../shared`", ""))
    folders = (ROOT, ROOT / "engine", ROOT / "workbench")
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
    layers = {f"engine/{init.parent.name}/" for init in ROOT.glob("engine/*/__init__.py")}
    assert layers - set(paths) == set()


def test_the_graph_example_plans(tmp_path):
    text, *_ = re.findall(r"```json\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.DOTALL)
    (tmp_path / "example.json").write_text(text)
    assert engine.plan(engine.load(tmp_path / "example.json")).peak == 2 * 65536


def test_the_public_api_is_documented():
    manual = (ROOT / "docs/api.md").read_text()
    names = [*engine.__all__, *(field.name for field in fields(engine.Options))]
    assert [name for name in names if not re.search(rf"`{name}[`(]", manual)] == []


def test_every_command_and_option_is_documented(capsys):
    def listed(pattern, *command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return re.findall(pattern, capsys.readouterr().out, re.MULTILINE)

    names = listed(r"^    (\w+)  ")
    assert "plan" in names
    options = {option for name in names for option in listed(r"^  (?:-\w(?: [\w.]+)?, )?(--[\w-]+)", name)}
    manual = (ROOT / "docs/commands.md").read_text()
    terms = options | {f"memplan {name}" for name in names}
    assert {term for term in terms if not re.search(rf"`{term}[` ]", manual)} == {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_manual_stays_short():
    """Words are counted as `wc -w` does."""
    assert sum(len(page.read_text().split()) for page in PAGES) <= MOST_WORDS


def benchmark(part):
    """The part's table, as rows of cells by column."""
    text = "".join(page.read_text() for page in (ROOT / "docs/benchmarks").glob("*.md"))
    (table,) = re.findall(f"<!-- {part} -->\n(.*)\n<!-- /{part} -->", text, re.DOTALL)
    columns, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in table.splitlines())
    return [dict(zip(columns, row, strict=True)) for row in rows]


def cell(part, label, column):
    return next(row[column] for row in benchmark(part) if label in row.values())


def numbers(text):
    return re.findall(r"(?<![\w.,])\d(?:[\d,.]*\d)?", text)


def measured_phrases():
    """What the README must say, by the benchmarks' tables."""
    _, shrunk, work = numbers(cell("shrink-libraries", "vww_96_int8", "reference"))
    yield f"arena {cell('embedding', 'vww_96_int8', 'Embedded')} B"
    yield f"as given {cell('tflm', 'vww_96_int8', 'reference')} B"
    yield f"after {shrunk} B"
    yield f"extra work {work}%"
    yield f"RAM {cell('compiled-models', 'vww_96_int8', 'Compiled')} B"
    compiled, ratio = (cell("compiled-models", "mobilenet_v2_quantized", column) for column in ("Compiled", "Ratio"))
    yield f"in {compiled} bytes, {ratio} times less"
    dsp, helium = (numbers(cell("compiled-speed", "**kws/vww/ResNet**", column))[0] for column in ("dsp", "helium"))
    yield f"{dsp} and {helium} times fewer instructions"

    exact = [row for row in benchmark("tflm") if all(re.fullmatch(r"[\d,]+", size) for size in [*row.values()][1:])]
    yield f"for {len(exact)} public models"
    for row in benchmark("tflm-verdicts"):
        assert row["Too low"] == row["Missed"] == "0"
        yield f"On {row['Cases']} models"
    yield "from {} to {} bytes, for {}%".format(
        *numbers(cell("shrink-libraries", "mobilenet_v2_quantized", "reference"))
    )

    ranges = [benchmark(part)[-1]["Stated over measured"] for part in ("onnx-memory", "onnx-memory-unseen")]
    ranges += re.findall(r"the\s+ratio\s+is\s+(\S+\s+to\s+\S+)\.", (ROOT / "docs/benchmarks/onnx.md").read_text())
    ratios = sorted(numbers(" ".join(ranges)), key=float)
    yield f"{ratios[0]} to {ratios[-1]} times"
    minilm = benchmark("shrinking-minilm")
    written = next(row for row in minilm if row["Means"].startswith("**"))
    yield f"at 512 tokens shrinks from {minilm[0]['All rows, MiB']} to {written['All rows, MiB']} MiB"
    yield f"{cell('hard', 'Speed-up', 'Solver')[:-1]} times as fast"
    yield f"{cell('hard', 'Speed-up', 'Whole command')[:-1]} times as whole commands"


def misquoted(readme):
    """The measured phrases that are missing, and any other number under Figures that its bullet's page lacks."""
    text, phrases = " ".join(readme.split()), list(measured_phrases())
    faults = [phrase for phrase in phrases if phrase not in text]
    for bullet in text.partition("## Figures")[2].partition("## ")[0].split(" - **")[1:]:
        page = ROOT / re.search(r"docs/benchmarks/[\w-]+\.md", bullet)[0]
        known = numbers(" ".join([page.read_text(), *(phrase for phrase in phrases if phrase in bullet)]))
        faults += [number for number in numbers(bullet) if number not in known]
    return faults


def test_the_readmes_figures_are_those_of_the_benchmarks():
    assert misquoted((ROOT / "README.md").read_text()) == []


def test_a_change_to_any_of_the_readmes_figures_is_noticed():
    before, heading, rest = (ROOT / "README.md").read_text().partition("## Figures")
    figures = numbers(rest.partition("## ")[0])
    assert figures
    for figure in figures:
        changed = re.sub(rf"(?<![\w.,]){re.escape(figure)}(?![,.]?\d)", f"{figure}901", rest, count=1)
        assert misquoted(before + heading + changed), figure


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    paths = re.findall(r"`((?:engine|workbench|benchmarks|tests|sample_graphs)/[\w./]*)`", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []
