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
# As a generator writes it: what can be printed stands for itself, braces and semicolons too.
TEXT = "".join(chr(each) if 32 <= each < 127 and each not in b'"\\?' else f"\\{each:03o}" for each in MODEL)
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
    "string in braces": f'alignas(16) const char m[] = {{\n  "{TEXT}"\n}};'.encode(),
    "string in braces, without =": f'const std::array<char, 9> m{{{{"{TEXT}",}}}};'.encode(),
    "string after a cast": f'const uint8_t *m = (const uint8_t *)\n"{TEXT[:16]}" /* " */ "{TEXT[16:]}";'.encode(),
    "string in a cast": f'auto m = reinterpret_cast<const uint8_t*>(u8"{TEXT[:16]}" u8"{TEXT[16:]}");'.encode(),
    "string in a macro": f'#define MODEL \\\n "{TEXT}"\nconst char* error = "not TFL3";'.encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_array_gives_the_models_bytes(way):
    source = unpacked(Source("model.CC", SAVED[way]))
    assert (source.name, source.content) == ("model.CC", MODEL)


@pytest.mark.parametrize("name", ["model.h.txt", "Model.CPP.TXT", "model.txt", "model.h (1).txt", "model"])
@pytest.mark.parametrize("way", ["xxd", "xxd of a pipe", "powershell", "runtime's script", "string in braces"])
def test_an_attachment_opens_under_any_name(name, way):
    assert engine.load(SAVED[way], name=name).source.content == MODEL


def test_a_buffer_list_is_not_taken_for_c():
    listing = b"id,lower,upper,size,offset\nchar buffer[8],84,170,76,51\n"
    assert engine.load(listing, name="buffers.txt").format == "buffers"


@pytest.mark.parametrize("name", ["net_compiled.cpp", "net_compiled.cpp.txt", "net.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "const int8_t tensor_data1[2] = { 1, 2 };\nTensorInfo_t tensorData[] = {\n{ kTfLiteArenaRw, 4 },\n};",
        "TfLiteStatus net_init( void*(*alloc_fnc)(size_t,size_t) );",
        "#define EI_CLASSIFIER_COMPILED    1\nextern const char* labels[];",
    ],
    ids=["source", "header", "metadata"],
)
def test_edge_impulses_generated_code_is_told_which_export_to_give(name, text):
    with pytest.raises(InputError, match=r"EON Compiler.*TensorFlow Lite \(int8 quantized\)"):
        engine.load(f'#include "common.h"\n{text}'.encode(), name=name)


@pytest.mark.parametrize(
    ("form", "is_in_ram"),
    [
        ("char m[] = {{ {} }};", True),
        ("char m[2 * 500] = {};", True),
        ("const char m[] = {{ {} }};", False),
        ("const std::string m({}, 9);", True),
        ("unsigned char *m = (unsigned char *){};", False),
        ("char *m[] = {{ {} }};", False),
        ("auto m = reinterpret_cast<const uint8_t *>({});", False),
    ],
)
def test_a_literal_stays_in_flash_unless_it_is_copied(form, is_in_ram):
    assert unpacked(Source("m.cc", form.format(f'"{TEXT}"').encode())).is_in_ram == is_in_ram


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
        ('INCBIN(net, "model/net.tflite");', "only includes a .tflite file"),
        ("#define EI_CLASSIFIER_COMPILED 0", "no array of bytes"),
        ('\\"' * 200_000, "no array of bytes"),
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
