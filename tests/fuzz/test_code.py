"""What Cupola reads in compiled code: names, PTX, cubins and fatbins."""

import struct

import pytest

from cupola.bindings import nvfatbin
from cupola.core import ObjectCode
from cupola.core._compile import images, mangling, probe, ptx
from cupola.cpu._ptx import Memory, PTXError, load

from .mutator import fuzz
from .samples import code


def modules():
    """One kernel each, with all the variables and device functions."""
    head, *kernels = code()._ptx.rstrip(b"\0").split(b".visible .entry")
    return [head + b".visible .entry" + kernel for kernel in kernels]


def symbols():
    return [name.encode() for name in (*ptx.entries(code()._ptx), *code()._probes.values())]


def read_name(data):
    function = mangling.demangle(data.decode("latin-1"))
    probe.parameters(data.decode("latin-1"))
    return "read" if function and function.plain_names and repr(function) else "unreadable"


def read_ptx(data):
    return bool(ptx.entries(data) and ptx.symbols(data) and images.loadable(data, "ptx"))


def decode_ptx(data):
    text = data.decode("latin-1")
    try:
        for kernel in load(text, Memory()).kernels.values():
            kernel.prepare()
    except PTXError as error:
        assert 1 <= error.line <= text.count("\n") + 1
        raise
    return "decoded"


def read_image(data):
    found = images.symbols(data)
    images.is_linked(images.loadable(data, "cubin"))
    return bool(found)


def test_a_damaged_name_is_read_or_found_unreadable():
    outcomes = fuzz(symbols(), 2000, read_name)
    assert outcomes["read"] > 100 and outcomes["unreadable"] > 100


def test_damaged_ptx_gives_what_it_still_has_or_a_value_error():
    outcomes = fuzz(modules(), 1000, read_ptx, ValueError)
    assert outcomes[True] > 100 and outcomes[False] > 10 and outcomes["refused"] > 10


def test_damaged_ptx_is_decoded_for_the_cpu_device_or_refused_with_a_line():
    outcomes = fuzz(modules(), 400, decode_ptx, (PTXError, MemoryError))
    assert outcomes["decoded"] > 20 and outcomes["refused"] > 100


def test_a_damaged_cubin_or_fatbin_gives_symbols_none_or_a_value_error():
    handle, cubin = nvfatbin.create([], 0), code().code
    nvfatbin.add_cubin(handle, cubin, len(cubin), "90", "sample")
    nvfatbin.get(handle, fatbin := bytearray(nvfatbin.size(handle)))
    nvfatbin.destroy(handle)
    outcomes = fuzz([cubin, bytes(fatbin), bytes(fatbin[:64])], 2000, read_image, ValueError)
    assert min(outcomes[True], outcomes[False], outcomes["refused"]) > 100


def test_a_name_is_unreadable_from_just_past_its_limits():
    def pack_of_pointers(count):
        return f"_Z1kIJ{'i' * 1000}EEv" + "KT_" * count

    longest = "_Z1k".ljust(mangling.MAX_LENGTH, "i")
    deepest = f"_Z1k{'P' * (mangling.MAX_DEPTH - 1)}"
    assert all(map(mangling.demangle, [longest, deepest + "i", pack_of_pointers(8)]))
    assert not any(map(mangling.demangle, [longest + "i", deepest + "Pi", pack_of_pointers(4000)]))


def test_a_name_cannot_nest_deeper_by_referring_to_its_earlier_types():
    def chain(depth):
        digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        return "_Z1kPiPS_" + "".join(f"PS{digits[n // 36]}{digits[n % 36]}_" for n in range(depth - 2))

    assert mangling.demangle(chain(10)).parameters[-1].name == "int " + "*" * 10
    assert mangling.demangle(chain(1000)) is None


def test_ptx_past_the_limit_is_refused_before_it_is_read():
    text = bytes(images.MAX_PTX_BYTES + 1)  # pages that are never touched cost nothing
    for read in ptx.entries, ptx.symbols, lambda text: ObjectCode.from_ptx(text).get_kernel("k"):
        with pytest.raises(ValueError, match="the limit is 1,073,741,824"):
            read(text)


@pytest.mark.parametrize(
    "kernel",
    [
        ".maxntid 1, 1, 1, 1 {}",
        "{ .reg .b32 r; T: .branchtargets L" + ", L" * 999 + "; L:" + "brx.idx r, T;" * 66 + "}",
    ],
    ids=["numbers", "branch targets"],
)
def test_the_cpu_device_refuses_what_would_take_more_than_linear_time(kernel):
    with pytest.raises(PTXError, match=r"has more .* than \d+"):
        decode_ptx(f".version 8.0 .target sm_90 .address_size 64 .entry k() {kernel}".encode())


def elf(count, name_bytes):
    """`count` functions that all have one name."""
    table, names = struct.pack("<IBxH16x", 0, 0x12, 1) * count, b"x" * name_bytes + b"\0"
    sections = [(2, 192, len(table), 1), (3, 192 + len(table), len(names), 0)]
    headers = b"".join(struct.pack("<4xI16xQQI20x", *section) for section in sections)
    return struct.pack("<4s36xQ10xHH2x", b"\x7fELF", 64, 64, 2) + headers + table + names


def test_a_cubin_has_no_symbols_if_they_are_too_many_or_their_names_outgrow_the_file(monkeypatch):
    assert len(images.symbols(elf(1000, 10))) == 1000
    assert images.symbols(elf(1000, 10_000)) == []
    monkeypatch.setattr(images, "MAX_SYMBOLS", 999)
    assert images.symbols(elf(1000, 10)) == []
