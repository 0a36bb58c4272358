"""A damaged entry of a compile cache is a miss, even where its checksum is right."""

import shutil
import struct

import pytest
from support import ROOT

from cupola.core import Program, ProgramOptions
from cupola.core._compile.cache import formats, headers, lookup
from cupola.core.utils import FileStreamProgramCache, InMemoryProgramCache

from .mutator import fuzz

KEY = b"key"


class Missed(Exception):
    pass


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The content of a real record, and a function that offers any content to the same compile."""
    folder, cache, calls = tmp_path_factory.mktemp("headers"), InMemoryProgramCache(), []
    (folder / "a.h").write_text('extern "C" __global__ void c(int *) {}')
    source = '#include "a.h"\ntemplate <class T> __global__ void k(T) {}'
    with pytest.MonkeyPatch.context() as patch:
        real = lookup.compile_cxx
        patch.setattr(lookup, "compile_cxx", lambda *args: calls.append(args[:-1]) or real(*args))
        options = ProgramOptions(arch="compute_90", include_path=folder)
        Program(source, "c++", options).compile("ptx", ["k<int>"], cache=cache)
    ((key, value),) = cache._entries.items()

    def miss(_):
        raise Missed

    def offer(content):
        cache[key] = formats.seal(formats.RECORD, key, content)
        try:
            code = lookup.compile_cxx(*calls[0], miss)
        except Missed:
            return "miss"
        assert code.code and all(
            type(each) is str for each in (*code._symbols.values(), *code._probes.values())
        )
        return "hit"

    return formats.unseal(formats.RECORD, key, value), offer


def facts_of(content):
    return content[40 : 40 + int.from_bytes(content[:8], "little")]


def with_facts(facts):
    return struct.pack("<5Q", len(facts), 0, 0, 0, 4) + facts + b"code"


def test_a_damaged_file_is_a_miss(tmp_path):
    cache = FileStreamProgramCache(tmp_path)
    cache[KEY] = b"the value"
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()

    def read(data):
        path.write_bytes(data)
        assert cache.get(KEY) == (b"the value" if data == whole else None)
        return data == whole

    assert fuzz([whole], 300, read)[False] > 200


def test_a_damaged_record_is_a_miss(stored):
    whole = formats.seal(formats.RECORD, KEY, stored[0])

    def read(data):
        assert (formats.unpack(KEY, data) is not None) == (data == whole)
        return data == whole

    assert fuzz([whole], 500, read)[False] > 300


def test_damage_under_a_right_checksum_is_a_miss_or_a_well_formed_hit(stored):
    content, offer = stored
    assert offer(content) == offer(with_facts(facts_of(content))) == "hit"
    assert fuzz([content, content[:56]], 500, offer)["miss"] > 100
    outcomes = fuzz([facts_of(content)], 2000, lambda facts: offer(with_facts(facts)))
    assert outcomes["miss"] > 500 and outcomes["hit"] > 20


@pytest.mark.parametrize(("version", "magic"), [(1, formats.RECORD_1), (2, formats.RECORD)])
def test_damage_to_stamped_headers_of_either_version_raises_nothing(tmp_path, version, magic):
    sample = shutil.copytree(ROOT / "tests" / "samples" / f"program_cache_v{version}", tmp_path / "copy")
    content = formats.unseal(magic, b"stamped", FileStreamProgramCache(sample)["stamped"])
    head, rest = content[: (at := content.index(b"\x7fELF"))], content[at:]

    def read(data):
        record = formats.unpack(KEY, formats.seal(magic, KEY, data + rest))
        assert record is None or not headers.are_unchanged(record)
        return record is None

    outcomes = fuzz([head], 1500, read)
    assert outcomes[True] > 300 and outcomes[False] > 10


@pytest.mark.parametrize(
    "facts",
    [
        b"[" * 1_000_000,
        b'{"a":' * 100_000,
        b'[{},{},[],[["/",[[1]]]]]',
        b'[{},{},["\\u0000"],[]]',
        b"[{},{},[]]",
    ],
    ids=range(5),
)
def test_facts_that_are_nested_too_deep_or_have_another_shape_are_a_miss(stored, facts):
    assert stored[1](with_facts(facts)) == "miss"


def test_facts_past_the_limit_are_a_miss_and_not_parsed(stored, monkeypatch):
    content, offer = stored
    monkeypatch.setattr(formats, "MAX_FACTS_BYTES", len(facts_of(content)) - 1)
    monkeypatch.delattr(formats, "json")
    assert offer(content) == "miss"


def test_a_file_past_the_limit_is_a_miss_and_not_read(tmp_path, monkeypatch):
    cache = FileStreamProgramCache(tmp_path)
    cache[KEY] = b"the value"
    with next(tmp_path.iterdir()).open("ab") as file:
        file.truncate(257 << 20)
    monkeypatch.delattr(formats, "unseal")
    assert cache.get(KEY) is None
