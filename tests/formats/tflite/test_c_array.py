import pytest

import engine
from engine.base.errors import InputError
from engine.formats.tflite.c_array import unpacked
from engine.ir.source import Source
from tests.formats.tflite.models import build, chain, loaded

MODEL = build(chain(), metadata={"every byte": bytes(range(256))})


def listed(form="0x{:02x}", between=", ", content=MODEL):
    rows = (between.join(map(form.format, content[start : start + 12])) for start in range(0, len(content), 12))
    return ",\n  ".join(rows)


XXD = f"unsigned char model_tflite[] = {{\n  {listed()}\n}};\nunsigned int model_tflite_len = {len(MODEL)};\n"
SAVED = {
    "xxd": XXD.encode(),
    "xxd of a pipe": f"  {listed()}\n".encode(),
    "runtime's script": f'#include "m.h"\nalignas(16) const unsigned char g[] = {{{listed("{:#x}", ",")}}};'.encode(),
    "windows": XXD.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": XXD.replace("\n", "\r\n").encode("utf-16"),
    "comments": f"// é {{ 1, 2\n/* {XXD} */ char m[] = {{ // it's 0x54,\n{listed('{:#X}u', ', /* } */ ')},\n}};".encode(
        "latin-1"
    ),
    "decimal, in a namespace": f"namespace a {{ std::array<uint8_t, 9> m{{{{ {listed('{}')} }}}}; }}".encode(),
    "octal with casts": f"const char m[] __attribute__((aligned(8))) = {{{listed('(char)0{:o}')}}};".encode(),
    "signed": f"int8_t m[] = {{{listed('{}', content=memoryview(MODEL).cast('b'))}}};".encode(),
    "among others": f'const char* labels[] = {{"// {{", "b"}}; char* s = "x"; float f[] = {{1.5}};\n{XXD}'.encode(),
    "macro": f"#define MODEL {{\n{listed()} }}".replace("\n", " \\\n").encode(),
    "string": ('char m[] =\n"' + listed("\\x{:02x}", "").replace(",\n  ", '"\n"') + '";').encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_array_gives_the_models_bytes(way):
    source = unpacked(Source("model.CC", SAVED[way]))
    assert (source.name, source.content) == ("model.CC", MODEL)


def test_an_array_of_several_megabytes_is_whole():
    content = MODEL + bytes(range(251)) * 1500
    assert unpacked(Source("m.c", f"char m[] = {{{listed(content=content)}}};".encode())).content == content


def test_other_sources_pass_through():
    for source in (Source("list.csv", XXD.encode()), Source("renamed.h", MODEL)):
        assert unpacked(source) is source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extern const unsigned char g_model[];", "only declares"),
        ("int main() { return 0; }", "no array of bytes"),
        (XXD + XXD, "2 models, at lines 1, "),
        (XXD[:900], "line 1: the array never ends"),
        (f"char m[] = {{{listed(content=MODEL[:24])},\n\n 0x100, 1}};", "line 4: the array holds '0x100'"),
        (f"char m[] = {{{listed(content=MODEL[:12])},\n 1\n 2}};", "line 2: the array holds '1 2'"),
        (f"char m[] = {{{listed(content=MODEL[:12])}, ... }};", "line 1: the array holds '...'"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_model_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        unpacked(Source("model.h", text.encode()))


@pytest.mark.parametrize(
    ("declaration", "is_in_ram"),
    [
        ("unsigned char m[] =", True),
        ("const int before = 1;\nalignas(16) static uint8_t constant_model[] =", True),
        ("/* const */ unsigned char m[] =", True),
        ("#define UNUSED const\nunsigned char m[] =", True),
        ("const volatile unsigned char m[] =", True),
        ("DRAM_ATTR const unsigned char m[] =", True),
        ("const std::vector<uint8_t> m", True),
        ("const unsigned char m[] DATA_ALIGN_ATTRIBUTE =", False),
        ("unsigned char const m[] =", False),
        ("alignas(8) constexpr std::array<uint8_t, 9> m", False),
        ("const\n#ifdef ALIGNED\nalignas(16)\n#endif\nuint8_t m[] =", False),
        ("#define IN_FLASH static const\nIN_FLASH uint8_t m[] =", False),
        ("typedef const unsigned char rom_t;\nrom_t m[] =", False),
        ("#define BYTES", False),
    ],
)
def test_only_a_const_array_stays_in_flash(declaration, is_in_ram):
    content = loaded(chain()).source.content
    plan = engine.plan(engine.load(f"{declaration} {{{','.join(map(str, content))}}};".encode(), name="m.cc"))
    assert plan.ram.total - engine.plan(loaded(chain())).ram.total == (len(content) if is_in_ram else 0)
