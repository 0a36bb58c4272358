"""NVRTC's listing, which no manual describes."""

import os

import pytest

from cupola.bindings._memory_file import memory_file
from cupola.core._compile import listing

from .mutator import fuzz
from .samples import HEADERS, listing_of


def read(data, size=None):
    file = memory_file("listing")
    try:
        os.pwrite(file, data, 0)
        os.ftruncate(file, size or len(data))
        return listing.read(file, "main.cu", ["--include-path=include", "--define-macro=A=1"])
    finally:
        os.close(file)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return listing_of(tmp_path_factory.mktemp("headers"), pytest.MonkeyPatch())


def test_a_damaged_listing_gives_a_reading_that_is_exact_or_not(sample):
    assert set(map(os.path.basename, read(sample).files)) == HEADERS.keys() and read(sample).is_exact
    outcomes = fuzz([sample], 1000, lambda data: read(data).is_exact)
    assert outcomes[True] > 100 and outcomes[False] > 50


def test_a_listing_past_the_limit_is_inexact_and_not_read(sample):
    reading = read(sample, listing.MAX_BYTES + 1)
    assert not reading.is_exact and not reading.files


def test_too_many_wrappers_of_has_include_make_it_inexact(sample):
    def wrappers(count):
        names = [b"__has_include", *(b"W%d" % number for number in range(count))]
        return b"".join(b"N#define %s(x) %s(x)\n" % pair for pair in zip(names[1:], names, strict=False))

    assert read(wrappers(listing.MAX_TESTERS - 3) + sample).is_exact
    assert not read(wrappers(listing.MAX_TESTERS) + sample).is_exact


def test_too_many_places_to_look_for_tested_headers_make_it_inexact(sample):
    def headers(count):
        return b"".join(b'L 1 "%d/h" 1\nN#if __has_include("%d")\nL 1 "" 2\n' % (n, n) for n in range(count))

    assert read(headers(10) + sample).is_exact and not read(headers(600) + sample).is_exact
