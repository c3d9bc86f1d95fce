import re
import subprocess
from importlib.resources import files

import pytest

import engine
from engine.codegen import library
from engine.formats.tflite.editor import write_file
from tests.codegen.drafts import RandomDraft
from tests.codegen.networks.every_kernel import every_kernel, kernels_of
from tests.codegen.running import code_of, plan_of
from tests.codegen.toolchains import Build, write_code

HOST = Build("GCC", "host", "C99", "-O0")
# Each compiler meets each core, language and level. The benchmark `compiled-builds` has every combination.
QUICK = [
    Build("GCC", "host", "C++", "-O0"),
    Build("GCC", "Cortex-M0", "C99", "-O2"),
    Build("GCC", "RISC-V", "C++", "-Os"),
    Build("Clang", "host", "C99", "-Os"),
    Build("Clang", "Cortex-M0", "C++", "-O2"),
    Build("Clang", "RISC-V", "C99", "-O0"),
]
HOSTILE = [
    "*/ #error out /*",
    '"; int out; "',
    "ends in \\",
    "??/",
    "/* inside",
    "*\\\n/ #error",
    "line\n#error",
    "nul\0\r\x1b",
    "%s%n {turn} {0}",
    "\u202e\u00e9\U0001f600",
    "arena state expf NAN layer_1",
    "long" * 2000,
]


def require(build):
    if build.missing:
        pytest.skip(f"{build.missing[0]} is not installed")
    return build


def output_of(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def classifier(dtype="int8", seed=0):
    d = RandomDraft(seed)
    x = d.conv(d.depthwise(d.conv(d.new_input((1, 12, 6, 2), dtype), 4)), 3)
    d.dense(d.pool("AVERAGE_POOL_2D", x), 5, depth=54)
    return d.file()


@pytest.fixture(scope="module")
def everything():
    return plan_of(every_kernel(), ram=2**30)


@pytest.fixture(scope="module")
def folder(everything, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    write_code(folder, *code_of(everything))
    return folder


@pytest.mark.parametrize("build", [HOST, Build("Clang", "host", "C++", "-O0")], ids=str)
def test_each_file_of_kernels_compiles_by_itself(build, tmp_path):
    paths = [str(each) for each in files("engine.codegen").joinpath("kernels").iterdir() if each.name.endswith(".c")]
    assert len(paths) > 5
    assert require(build).complaints(tmp_path, "-fsyntax-only", "-Wno-unused", *paths) == ""


def test_the_model_that_is_built_has_every_kernel(everything):
    def stem(name):
        return re.sub(r"(_(T|U|[iuf]\d+))+$", "", name)

    kernels = {
        name
        for name in library.definitions()
        if re.search(rf"void {name}\([^,]*, int32_t turn", library.definition(name))
    }
    vectorised = plan_of(every_kernel(kernels="helium"), kernels="helium", ram=2**30)
    called = kernels_of([*everything.runtime.chain.layers, *vectorised.runtime.chain.layers])
    used = set(library.identifiers("".join(library.needed_by(called))))
    assert len(kernels) > 10
    assert set(map(stem, kernels)) - set(map(stem, used)) == set()


@pytest.mark.parametrize("build", QUICK, ids=str)
def test_every_kernel_builds_without_warnings(build, folder):
    assert require(build).complaints(folder, "-c", "model.c", "-o", "/dev/null") == ""


def test_the_code_has_nothing_writable_and_exports_only_its_interface(folder):
    assert require(HOST).complaints(folder, "-c", "-fno-pic", "model.c") == ""
    symbols = [line.split()[-2:] for line in output_of(folder, "nm", "model.o").splitlines()]
    assert {kind for kind, _ in symbols} == {"T", "t", "r", "U"}  # code, constants and the C library
    assert {name for kind, name in symbols if kind == "T"} == {
        "model_input",
        "model_output",
        "model_reset",
        "model_run",
    }
    assert not {name for kind, name in symbols if kind == "U"} & {"malloc", "calloc", "free", "abort", "printf"}


def test_the_code_includes_only_four_standard_headers(everything):
    _, source, header = code_of(everything)
    included = set(re.findall(r"^\s*#\s*include\s*(\S+)", source + header, re.MULTILINE))
    assert included == {'"model.h"', "<math.h>", "<stddef.h>", "<stdint.h>", "<string.h>"}


def test_no_kernel_for_integers_needs_the_maths_library(tmp_path):
    plan = plan_of(every_kernel(only_integers=True), ram=2**30)
    name, source, header = code_of(plan)
    assert len(kernels_of(plan.runtime.chain.layers)) > 20
    assert "math.h" not in source + header
    write_code(tmp_path, name, source, header)
    assert require(HOST).complaints(tmp_path, "-c", "-fno-builtin", "-fno-stack-protector", "model.c") == ""
    assert set(output_of(tmp_path, "nm", "-uj", "model.o").split()) <= {"memcpy", "memmove", "memset"}


def test_two_models_link_into_one_program_in_cxx(tmp_path):
    for seed, name in enumerate(("wake", "2nd-word")):
        write_code(tmp_path, *code_of(plan_of(classifier(seed=seed)), name))
    (tmp_path / "main.cc").write_text("""
        #include "wake.h"
        #include "2nd-word.h"
        #include <string.h>
        alignas(WAKE_ALIGNMENT) static char arena[WAKE_ARENA_BYTES + MODEL_2ND_WORD_ARENA_BYTES];
        int main() {
            char first[WAKE_OUTPUT0_BYTES];
            memset(wake_input(arena, 0), 7, WAKE_INPUT0_BYTES);
            wake_run(arena, nullptr);
            memcpy(first, wake_output(arena, 0), sizeof first);
            memset(model_2nd_word_input(arena, 0), 7, MODEL_2ND_WORD_INPUT0_BYTES);
            model_2nd_word_run(arena, nullptr);
            return !memcmp(first, model_2nd_word_output(arena, 0), sizeof first);
        }
    """)
    assert require(HOST).complaints(tmp_path, "wake.c", "2nd-word.c", "-x", "none", "-c") == ""
    assert HOST._replace(language="C++").complaints(tmp_path, "main.cc", "-x", "none", "wake.o", "2nd-word.o") == ""
    output_of(tmp_path, "./a.out")


@pytest.mark.parametrize("build", [HOST, Build("Clang", "host", "C++", "-O0")], ids=str)
def test_names_from_the_model_stay_text(build, tmp_path):
    d = RandomDraft()
    for _ in HOSTILE:
        d.pool("MAX_POOL_2D", d.pool("MAX_POOL_2D", d.new_input((1, 16, 4, 2), "int8")))
    file = d.file()
    names = [prefix + name for name in HOSTILE for prefix in ("", "in ", "out ")]
    file = file._replace(
        tensors=tuple(each._replace(name=name) for each, name in zip(file.tensors, names, strict=True))
    )
    model = engine.load(write_file(file), name="".join(HOSTILE[:7]) + ".tflite")
    write_code(tmp_path, *code_of(engine.plan(model, engine.Options(runtime="compiled"))))
    prints = "".join(f"fwrite(N({at}), sizeof N({at}), 1, stdout);" for at in range(len(HOSTILE) - 1))
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "model.h"\n#define N(at) MODEL_INPUT##at##_NAME\nint main(void) {{ {prints} }}\n'
    )
    assert require(build).complaints(tmp_path, "model.c", "main.c") == ""
    printed = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    assert printed == "".join(f"{name}\0" for name in HOSTILE[:-1]).encode()
    assert "math.h" not in (tmp_path / "model.c").read_text()
