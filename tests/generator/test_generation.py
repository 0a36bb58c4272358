import shutil

import pytest

from generator import model, tables
from generator.__main__ import write_model

pytestmark = pytest.mark.line(12, 13)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model.MODEL, tmp_path / "model")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_regenerating_from_the_headers_gives_the_committed_model(folder):
    generated = [*folder.glob("*.jsonl"), folder / "REPORT.md"]
    for path in generated:
        path.unlink()
    write_model(folder, model.MODEL.parent / "build" / "headers")
    for path in generated:
        assert path.read_text() == (model.MODEL / path.name).read_text(), f"{path.name}: run `make model`"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'cuMemFreeHost = { p = "address" }\n',
            "",
            r"cuMemFreeHost\(p\): the pointer 'void \*' needs an override",
        ),
        ('cuStreamBatchMemOp = { paramArray = "array count" }\n', "", r"cuStreamBatchMemOp\(paramArray\)"),
        ('CUlaunchConfig_st = { attrs = "array numAttrs" }\n', "", "CUlaunchConfig_st.attrs: the pointer"),
        ("[arguments]\n", '[arguments]\ncuInit = { flags = "out" }\n', "arguments.cuInit.flags is unused"),
        ('CU_POINTER_ATTRIBUTE_MAPPED = "int as bool"\n', "", "CU_POINTER_ATTRIBUTE_MAPPED needs a type"),
        ('"out_array len"', '"out_array size"', "there is no argument 'size'"),
    ],
)
def test_a_missing_or_stale_override_fails_generation(folder, old, new, message):
    edit(folder / "overrides" / "driver.toml", old, new)
    with pytest.raises(model.GenerationError, match=message):
        tables.build(folder, "driver")


def test_a_new_channel_format_fails_generation_until_it_has_a_size(folder):
    edit(folder / "driver.jsonl", '"CU_AD_FORMAT_MAX"', '"CU_AD_FORMAT_NEW":999,"CU_AD_FORMAT_MAX"')
    with pytest.raises(model.GenerationError, match="CU_AD_FORMAT_NEW needs a size"):
        tables.build(folder, "driver")


def test_only_what_differs_between_the_lines_has_variants():
    table = tables.build(model.MODEL, "driver")
    assert table["cuInit"][0] == "function"
    assert table["CUresult"][0] == "enum"
    assert {line: entry[2] for line, entry in table["CUtensorMap_st"][1].items()} == {12: 64, 13: 128}
    assert {line: entry[1] for line, entry in table["cuCtxCreate"][1].items()} == {
        12: "cuCtxCreate_v2",
        13: "cuCtxCreate_v4",
    }


def test_a_name_means_the_symbol_of_the_header_and_not_the_newest():
    table = tables.build(model.MODEL, "driver")
    assert table["cuCtxSynchronize"][1:4] == ("cuCtxSynchronize", None, 2000)
    assert table["cuMemcpyHtoD"][1:4] == ("cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds", 3020)
