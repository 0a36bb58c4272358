"""Threads that share a compile cache."""

import os

import pytest

from cupola.core import Program, ProgramOptions
from cupola.core.utils import FileStreamProgramCache, InMemoryProgramCache

from .tools import EFFORT, in_step, race

LIMIT = 1 << 15


@pytest.fixture(params=["memory", "files"])
def make_cache(request, tmp_path):
    if request.param == "memory":
        return InMemoryProgramCache
    return lambda **limit: FileStreamProgramCache(tmp_path, **limit)


def test_a_value_is_whole_or_missing_while_others_store_evict_and_clear(make_cache, tmp_path):
    cache, files = make_cache(max_size_bytes=LIMIT), len(os.listdir("/proc/self/fd"))
    values = [bytes([number]) * (1000 + 100 * number) for number in range(32)]

    def work(index):
        hits = 0
        for turn in range(40 * EFFORT):
            number = (7 * index + turn) % len(values)
            cache[str(number)] = values[number]
            found = cache.get(str(number))
            assert found in (None, values[number])
            hits += found is not None
            if (index, turn % 16) == (0, 15):
                cache.clear()
        return hits

    assert sum(race(work)) > 0
    for number in range(len(values)):
        cache[str(number)] = values[number]
    assert LIMIT // 2 < sum(len(cache.get(str(number), b"")) for number in range(len(values))) <= LIMIT
    assert len(os.listdir("/proc/self/fd")) <= files and not list(tmp_path.glob("*.part"))


def test_threads_that_miss_together_get_the_right_code_and_leave_one_entry_each(make_cache):
    cache, options = make_cache(), ProgramOptions(arch="compute_90")
    sources = [f"__global__ void k(int *p) {{ *p = {number}; }}" for number in (1234567, 7654321)]

    def work(_, index):
        return Program(sources[index % 2], "c++", options).compile("ptx", cache=cache).code

    for codes in in_step(2, work):
        assert len(set(codes)) == 2 and all(b"1234567" in code for code in codes[::2])
        assert all(b"7654321" in code for code in codes[1::2])
    assert len(cache) == 2
