import re
import shutil
import subprocess
from pathlib import Path

import pytest

import engine
from engine.deploy.tflite.firmware import output_files
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import FileOperator
from engine.runtimes.tflm.libraries.table import LIBRARIES
from engine.runtimes.tflm.resolver import resolver_method
from tests.formats.tflite.models import G, Op, T, chain, loaded
from tests.runtimes.tflm.examples import dense

HOSTILE = 'My*/\n#error "x" ??/'
MAIN = r"""
#include <cstdio>
#include "2 my-model.h"
#include "2 my-model.h"
struct Resolver {
  int AddNeg() { return std::fputs("Neg ", stderr) < 0; }
  int AddFloor() { return std::fputs("Floor ", stderr) < 0; }
};
int main() {
  Resolver resolver;
  if (!g_2_my_model_register_operators(resolver) || (size_t)g_2_my_model_data % 16) return 1;
  std::fprintf(stderr, "%u %u %d", MEMPLAN_2_MY_MODEL_OPERATOR_COUNT, MEMPLAN_2_MY_MODEL_TENSOR_ARENA_SIZE,
               MEMPLAN_2_MY_MODEL_TENSOR_ARENA_IS_EXACT);
  std::fwrite(g_2_my_model_data, 1, MEMPLAN_2_MY_MODEL_MODEL_SIZE, stdout);
}
"""
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def embedded(*graphs):
    return engine.embed(engine.plan(loaded(*graphs)))


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no C++ compiler")
@pytest.mark.parametrize("suffix", [".cc", ".c", ".h"])
def test_the_files_compile_into_the_model_and_its_operators(tmp_path, suffix):
    ops = [Op("NEG", "x", "a"), Op("FLOOR", "a", "b"), Op("NEG", "b", "c"), Op(HOSTILE, "c", "y")]
    model, path = embedded(G([*map(T, "xabcy")], ops)), tmp_path / f"2 my-model{suffix}"
    for file, content in {**output_files(model.content, model.ram, path), tmp_path / "main.cc": MAIN.encode()}.items():
        file.write_bytes(content)
    parts = {".cc": [path], ".c": ["array.o"], ".h": []}[suffix]
    if suffix == ".c":
        subprocess.run(["gcc", "-std=c11", *STRICT, "-c", path, "-o", "array.o"], cwd=tmp_path, check=True)
    subprocess.run(
        ["g++", "-std=c++11", "-DMEMPLAN_ANY_BUILD", *STRICT, "main.cc", *parts, "-o", "main"], cwd=tmp_path, check=True
    )
    done = subprocess.run([tmp_path / "main"], capture_output=True, check=True)
    assert done.stdout == model.content
    assert done.stderr.decode() == f"Floor Neg 3 {model.ram.total} 0"


@pytest.mark.parametrize("name", ["model.cc", "model.h", "model.tflite"])
def test_what_is_written_opens_again(name):
    model = embedded(chain())
    files = output_files(model.content, model.ram, Path(name))
    assert engine.load(files[Path(name)], name=name).source.content == model.content
    assert len(files) == (2 if name == "model.cc" else 1)


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no C compiler")
@pytest.mark.parametrize(
    ("compiler", "extra"),
    [("__ARM_SIZEOF_MINIMAL_ENUM=1", 0), ("__ARM_SIZEOF_MINIMAL_ENUM=4", 16), ("__XTENSA__", 16), ("__riscv", 16)],
)
def test_the_arena_grows_for_a_compiler_with_wide_enums(compiler, extra):
    model = embedded(G([T("x", (1000,)), T("y", (1000,))], [Op("NEG", "x", "y")]))  # 8 bytes for each of x and y
    header = output_files(model.content, model.ram, Path("m.cc"))[Path("m.h")]
    test = f'_Static_assert(MEMPLAN_M_TENSOR_ARENA_SIZE == {model.ram.total + extra}, "");'
    command = ["gcc", "-undef", f"-D{compiler}", "-Wundef", *STRICT, "-fsyntax-only", "-xc", "-"]
    assert subprocess.run(command, input=header + test.encode(), check=False).returncode == 0


M4, M55 = "__ARM_FEATURE_DSP", "__ARM_FEATURE_DSP __ARM_FEATURE_MVE"
RUNTIME = "TENSORFLOW_LITE_CORE_C_COMMON_H_"


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no C compiler")
@pytest.mark.parametrize(
    ("kernels", "macros", "complaint"),
    [
        ("reference", f"__SIZEOF_POINTER__=4 {M4} {RUNTIME} TF_LITE_STATIC_MEMORY", ""),
        ("reference", "__SIZEOF_POINTER__=8", "32-bit pointers"),
        ("reference", "__SIZEOF_POINTER__=8 MEMPLAN_ANY_BUILD", ""),
        ("reference", RUNTIME, "lacks TF_LITE_STATIC_MEMORY"),
        ("reference", "USE_TFLM_COMPRESSION", "records are larger"),
        ("reference", f"{M4} CMSIS_NN", "has CMSIS-NN"),
        ("reference", "__XTENSA__ ESP_PLATFORM", "Espressif"),
        ("reference", "__XTENSA__ XTENSA", "does not know"),
        ("cmsis-nn", f"{M4} CMSIS_NN", ""),
        ("cmsis-nn", f"{M55} CMSIS_NN", "with Helium"),
        ("cmsis-nn", "CMSIS_NN", "DSP extension"),
        ("cmsis-nn", f"{M4} __ARMCC_VERSION=6220000", "Arm Compiler"),
        ("cmsis-nn-mve", M55, ""),
        ("cmsis-nn-mve", M4, "without Helium"),
        ("cmsis-nn-mve", f"{M55} KERNELS_OPTIMIZED_FOR_SIZE", "other scratch"),
        ("esp32s3", "__XTENSA__ CONFIG_IDF_TARGET CONFIG_IDF_TARGET_ESP32S3", ""),
        ("esp32s3", "__XTENSA__ CONFIG_IDF_TARGET", "another chip"),
        ("esp32s3", "__XTENSA__ CONFIG_NN_ANSI_C", "plain C"),
        ("esp32s3", "__riscv", "not for an ESP32-S3"),
        ("esp32", "__XTENSA__ CONFIG_IDF_TARGET CONFIG_IDF_TARGET_ESP32", ""),
        ("esp32", "__riscv CONFIG_IDF_TARGET CONFIG_IDF_TARGET_ESP32C3", ""),
        ("esp32", "__XTENSA__ CONFIG_IDF_TARGET_ESP32S3", "use the kernels esp32s3"),
        ("esp32", "__riscv CONFIG_IDF_TARGET_ESP32P4", "use the kernels esp32p4"),
        ("esp32", M4, "not for an Espressif chip"),
        ("esp32p4", "__riscv CONFIG_IDF_TARGET CONFIG_IDF_TARGET_ESP32P4", ""),
        ("esp32p4", "__riscv CONFIG_IDF_TARGET", "another chip"),
        ("esp32p4", "__XTENSA__", "not for an ESP32-P4"),
    ],
)
def test_the_header_refuses_a_build_that_its_figure_is_not_for(kernels, macros, complaint):
    model = engine.embed(engine.plan(loaded(chain()), engine.Options(kernels=kernels)))
    header = output_files(model.content, model.ram, Path("m.cc"))[Path("m.h")]
    command = ["gcc", "-undef", *(f"-D{macro}" for macro in macros.split()), "-Wundef", *STRICT, "-fsyntax-only"]
    done = subprocess.run([*command, "-xc", "-"], input=header, capture_output=True, check=False)
    assert bool(done.returncode) == bool(complaint)
    assert complaint in done.stderr.decode()


@pytest.mark.parametrize("kernels", LIBRARIES)
def test_only_a_model_that_trips_an_assertion_demands_ndebug(kernels):
    def header(shape):
        plan = engine.plan(engine.load(write_file(dense(shape, 8))), engine.Options(kernels=kernels))
        return output_files(engine.embed(plan).content, plan.ram, Path("m.h"))[Path("m.h")]

    assert b"NDEBUG" not in header((1, 16))
    assert (b"!defined(NDEBUG)" in header((1, 2, 16))) == kernels.startswith("cmsis-nn")


def test_the_header_says_when_the_size_is_only_a_floor():
    model = embedded(G([T("x"), T("y")], [Op("MyOp", "x", "y")]))
    header = output_files(model.content, model.ram, Path("m.cc"))[Path("m.h")]
    assert re.search(b"LOWER BOUND.*MyOp.*no kernel for MyOp", header, re.DOTALL)


def test_every_operator_with_a_known_kernel_can_be_registered():
    for op in LIBRARIES["reference"].kernels:
        assert any(resolver_method(FileOperator(op, (), (), is_custom=custom)) for custom in (False, True)), op
