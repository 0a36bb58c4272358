"""What the tests of the bindings on a GPU share."""

import ctypes

# Old enough for any driver to compile. add(out, n) adds n to *out.
PTX = b""".version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 out, .param .u32 n) {
    .reg .u64 %p;
    .reg .u32 %n;
    ld.param.u64 %p, [out];
    cvta.to.global.u64 %p, %p;
    ld.param.u32 %n, [n];
    red.global.add.u32 [%p], %n;
    ret;
}
"""


def parameters(out, n):
    return (int(out), n), (ctypes.c_void_p, ctypes.c_uint32)


def _plain(value):
    if hasattr(value, "p2pToken"):
        return value.p2pToken, value.vaSpaceToken
    return value if isinstance(value, bytes | list) else int(value)


def count_agreeing(ours, theirs, function, enum, arguments):
    """Asks both bindings for every attribute, asserts that they agree, and returns how many they both gave.

    `arguments` makes the call's arguments from an attribute.
    """
    count = 0
    for name, attribute in getattr(theirs, enum).__members__.items():
        if name.endswith(("_MAX", "AttrMax")):
            continue
        status, value = getattr(ours, function)(*arguments(getattr(ours, enum)[name]))
        try:
            expected_status, expected = getattr(theirs, function)(*arguments(attribute))
        except TypeError as error:
            assert "Unsupported attribute" in str(error)
            continue
        if status and expected_status:
            continue  # newer than the driver, or not for this object
        assert (int(status), int(expected_status)) == (0, 0), name
        assert _plain(value) == _plain(expected), name
        count += 1
    return count
