"""Changes to a package, each with a client that shows whether it is harmed.

`<<old|new>>` marks the change, and `$` makes a name unique to its case. The client's `$run()` gives `result`
with the old package. `says` is how the check must explain the break, and None if there is none.
"""

from typing import NamedTuple

from .tools import EXPORT


class Change(NamedTuple):
    says: str | None
    pxd: str
    source: str
    client: str
    result: object
    suffix: str = ".pyx"


def struct(says, fields, kind="struct", extra=""):
    """The client fills two of them among garbage, and the package reads the second."""
    return Change(
        says,
        f"{extra}\ncdef {kind} $S:\n    "
        + fields.replace("; ", "\n    ")
        + "\ncdef double $read($S* s) noexcept",
        "cdef double $read($S* s) noexcept: return s[1].a",
        "def $run():\n    cdef $S s[8]\n    memset(s, 0x55, sizeof(s))\n    s[1].a = 7\n    return $read(s)",
        7,
    )


def function(says, declaration, body, client, result, extra=""):
    pxd = f"{extra}\ncdef {declaration.replace('=0', '=*')}"
    return Change(says, pxd, f"cdef {declaration}:\n    {body}", f"def $run():\n    {client}", result)


CATCH = "try: $f(1)\n    except KeyError: return 'caught'"
SUBCLASS = """
cdef class $Sub($C):
    cdef long own
    cdef int mine(self) noexcept: return 5
def $run():
    cdef $Sub sub = $Sub()
    sub.own = 3
    return sub.use(), sub.own
"""
TWO_METHODS = """
cdef class $C:
    cdef int a(self) noexcept: return 1
    cdef int b(self) noexcept: return 2
"""

# These share one module and one client, since none of them stops a client from being imported.
SHARED = {
    "function added": Change(
        None,
        "<<|cdef int $g() noexcept>>\ncdef int $f() noexcept",
        "<<|cdef int $g() noexcept: return 2>>\ncdef int $f() noexcept: return 1",
        "def $run(): return $f()",
        1,
    ),
    "argument renamed": function(None, "int $f(int <<x|y>>) noexcept", "return <<x|y>>", "return $f(4)", 4),
    "optional argument appended": function(
        None, "int $f(int a=0<<|, int b=0>>) noexcept", "return a<<| + b>>", "return $f(4)", 4
    ),
    "optional argument retyped": function(
        "f: was 'int () with optional (int)' and is now 'int () with optional (float)'",
        "int $f(<<int|float>> a=0) noexcept",
        "return int(a)",
        "return $f(4)",
        4,
    ),
    "exception value changed": function(
        "f: was 'except -1' and is now 'except -2'",
        "int $f(int x) except <<-1|-2>>",
        "raise KeyError",
        CATCH,
        "caught",
    ),
    "exception value made certain": function(
        None, "int $f(int x) except<<?|>> -1", "raise KeyError", CATCH, "caught"
    ),
    "exception value made ambiguous": function(
        "f: was 'except -1' and is now 'except? -1'",
        "int $f(int x) except<<|?>> -1",
        "return <<1|-1>>",
        "return abs($f(1))",
        1,
    ),
    "nogil added": function(None, "int $f() noexcept<<| nogil>>", "return 1", "return $f()", 1),
    "nogil removed": function(
        "f: is no longer nogil",
        "int $f() noexcept<< nogil|>>",
        "<<return 0|raise KeyError>>",
        "cdef int x\n    with nogil: x = $f()\n    return x",
        0,
    ),
    "fields reordered": struct("S: field 'a' has moved from offset 0 to 4", "<<int a; int b|int b; int a>>"),
    "field inserted": struct(
        "S: field 'a' has moved from offset 0 to 4, as 'z' was inserted", "<<|int z; >>int a"
    ),
    "field appended": struct(
        "S: field 'z' was added, and the size has gone from 4 to 8", "int a<<|; int z>>"
    ),
    "field retyped": struct("S: field 'a' was 'int' and is now 'float'", "<<int|float>> a"),
    "field respelled": struct(None, "<<int|int32_t>> a; <<|const >>char* b"),
    "bint narrowed to a bool": struct(
        "S: field 'b' was 'bint' and is now 'bool'",
        "<<bint|bool>> b; char a",
        extra='cdef extern from "<stdbool.h>":\n    ctypedef bint bool',
    ),
    "int respelled as bint": struct(None, "<<int|bint>> b; char a"),
    "array resized": struct("S: field 'b' was 'int[2]' and is now 'int[3]'", "int a; int b[<<2|3>>]"),
    "struct packed": struct(
        "S: was a struct and is now a packed struct", "char c; int a", "<<|packed >>struct"
    ),
    "reserved bytes put to use": struct(None, "int a; <<char reserved[12]|int z; char reserved[8]>>"),
    "reserved bytes overdrawn": struct(
        "S: field 'z' was added, and the size", "int a; <<|int z; >>int reserved[2]"
    ),
    "field put in padding": Change(
        "S: field 'z' was added in padding",
        "cdef struct $S:\n    double d\n    int a\n    <<|int z>>\ncdef int $read($S* s) noexcept",
        "cdef int $read($S* s) noexcept: return s.a<<| + s.z>>",
        "def $run():\n    cdef $S s\n    memset(&s, 0x55, sizeof(s))\n    s.a = 7\n    return $read(&s)",
        7,
    ),
    "small union member added": struct(None, "<<|char z; >>int a", "union"),
    "large union member added": struct(
        "S: field 'z' was added, and the size", "int a<<|; double z>>", "union"
    ),
    "anonymous struct renumbered": struct(
        None, "$anon_struct<<1|2>> u; int a", extra="cdef struct $anon_struct<<1|2>>:\n    int x"
    ),
    "anonymous struct renumbered and changed": Change(
        "S.u: field 'x' has moved from offset 0 to 4",
        "cdef struct $anon_struct<<1|2>>:\n    <<int x, y|int y, x>>\n"
        "cdef struct $S:\n    $anon_struct<<1|2>> u\ncdef int $read($S* s) noexcept",
        "cdef int $read($S* s) noexcept: return s.u.x",
        "def $run():\n    cdef $S s\n    s.u.x, s.u.y = 1, 2\n    return $read(&s)",
        1,
    ),
    "enum renumbered": function(
        "B: the enum member of $E was 1 and is now 2",
        "$E $f() noexcept",
        "return $B",
        "return $f() == $B",
        True,
        "cdef enum $E: $A, <<|$Z, >>$B",
    ),
    "enum member appended": function(
        None, "$E $f() noexcept", "return $B", "return $f() == $B", True, "cdef enum $E: $A, $B<<|, $Z>>"
    ),
    "enum widened": struct(
        "E: the enum has gone from 4 to 8 bytes",
        "$E e; int a",
        extra="cdef enum $E: $A<<|, $Z = 0x100000000>>",
    ),
    "enum rewritten with the same values": function(
        None,
        "int $f() noexcept",
        "return $B",
        "return $f() == $B",
        True,
        "cdef enum: <<$A, $B|$B = 1, $A = $B - 1>>",
    ),
    "anonymous enum renumbered": function(
        None,
        "int $f() noexcept",
        "return $A",
        "return $f() == $A",
        True,
        "cdef enum $anon_enum<<1|2>>: $A = 3",
    ),
    "constant changed": function(
        "N: the enum member was 8 and is now 16",
        "int $f() noexcept",
        "return $N",
        "return $f() == $N",
        True,
        "cdef enum: $N = 2 * <<4|8>>",
    ),
    "typedef changed": function(
        "T: the typedef was 'float' and is now 'double'",
        "$T $f($T x) noexcept",
        "return x + 1",
        "return $f(2)",
        3,
        "ctypedef <<float|double>> $T",
    ),
    "typedef respelled": function(
        None,
        "$T $f($T x) noexcept",
        "return x + 1",
        "return $f(2)",
        3,
        "ctypedef int $U\nctypedef <<int|$U>> $T",
    ),
    "callback retyped": Change(
        "T: the typedef was 'int (*)(int) noexcept' and is now 'int (*)(int, int) noexcept'",
        "ctypedef int (*$T)(<<|int, >>int) noexcept\ncdef int $f($T call) noexcept",
        "cdef int $f($T call) noexcept: return call(<<|9, >>4)",
        "cdef int $same(int x) noexcept: return x\ndef $run(): return $f($same)",
        4,
    ),
    "methods reordered": Change(
        "C: cdef method 'a' has moved from vtable slot 0 to 1",
        "cdef class $C:\n    cdef int <<a|b>>(self) noexcept\n    cdef int <<b|a>>(self) noexcept",
        TWO_METHODS,
        "def $run(): return $C().a()",
        1,
    ),
    "method inserted": Change(
        "C: cdef method 'b' was inserted in the vtable before 'a'",
        "cdef class $C:\n    <<|cdef int b(self) noexcept>>\n    cdef int a(self) noexcept",
        "cdef class $C:\n    cdef int a(self) noexcept: return 1\n    <<|cdef int b(self) noexcept: return 2>>",
        "def $run(): return $C().a()",
        1,
    ),
    "method retyped": Change(
        "C: cdef method 'a' was 'float ($C)' and is now 'double ($C)'",
        "cdef class $C:\n    cdef <<float|double>> a(self) noexcept",
        "cdef class $C:\n    cdef <<float|double>> a(self) noexcept: return 1",
        "def $run(): return $C().a()",
        1,
    ),
    "method appended": Change(
        "C: cdef method 'b' was appended to the vtable",
        "cdef class $C:\n    cdef int use(self) noexcept\n    <<|cdef int b(self) noexcept>>",
        "cdef class $C:\n    cdef int use(self) noexcept: return <<1|self.b()>>\n    <<|cdef int b(self) noexcept: return 1>>",
        SUBCLASS,
        [1, 3],
    ),
    "method appended to a final class": Change(
        None,
        "@cython.final\ncdef class $C:\n    cdef int a(self) noexcept\n    <<|cdef int b(self) noexcept>>",
        "cdef class $C:\n    cdef int a(self) noexcept: return <<1|self.b()>>\n    <<|cdef int b(self) noexcept: return 1>>",
        "def $run(): return $C().a()",
        1,
    ),
    "class made final": Change(
        "C: has become final",
        "<<|@cython.final>>\ncdef class $C:\n    cdef int a(self) noexcept\n    cdef int b(self) noexcept",
        "cdef class $C:\n    cdef int a(self) noexcept: return 1\n    cdef int b(self) noexcept: return self.a()",
        "cdef class $Sub($C):\n    cdef int a(self) noexcept: return 5\ndef $run(): return $Sub().b()",
        5,
    ),
    "method made final": Change(
        "C: cdef method 'a' has become final",
        "cdef class $C:\n    <<|@cython.final>>\n    cdef int a(self) noexcept\n    cdef int b(self) noexcept",
        "cimport cython\ncdef class $C:\n    <<|@cython.final>>\n    cdef int a(self) noexcept: return 1\n"
        "    cdef int b(self) noexcept: return self.a()",
        "cdef class $Sub($C):\n    cdef int a(self) noexcept: return 5\ndef $run(): return $Sub().b()",
        5,
    ),
    "class grown": Change(
        "C: instances were 32 bytes and are now 40",
        "cdef class $C:\n    cdef long a<<|, z>>\n    cdef int use(self) noexcept",
        "cdef class $C:\n    cdef int use(self) noexcept:\n        self.<<a|z>> = 9\n        return 1",
        SUBCLASS,
        [1, 3],
    ),
    "class field put in padding": Change(
        None,
        "cdef class $C:\n    cdef int a<<|, z>>\n    cdef int use(self) noexcept",
        "cdef class $C:\n    cdef int use(self) noexcept:\n        self.<<a|z>> = 9\n        return 1",
        SUBCLASS,
        [1, 3],
    ),
    "class fields reordered": Change(
        "C: field 'a' has moved from offset 0 to 4",
        "cdef class $C:\n    cdef int <<a, b|b, a>>",
        "cdef class $C:\n    def __cinit__(self): self.a = 1",
        "def $run(): return $C().a",
        1,
    ),
    "undeclared class grown": Change(
        None,
        "cdef object $make()",
        "cdef class $C:\n    cdef readonly long <<|z, >>a\ncdef object $make(): return $C()",
        "def $run(): return $make().a",
        0,
    ),
    "fused method reordered": Change(
        "C: cdef method 'a[0]' was 'double ($C, int)' and is now 'double ($C, double)'",
        "ctypedef fused $F:\n    <<int|double>>\n    <<double|int>>\ncdef class $C:\n    cdef double a(self, $F x) noexcept",
        "cdef class $C:\n    cdef double a(self, $F x) noexcept: return x",
        "def $run():\n    cdef int x = 4\n    return $C().a(x)",
        4,
    ),
    # Both specialisations have one C signature. The client binds by number, as Cython does before 3.3.
    "fused function reordered": Change(
        "f[0]: fused specialisations reordered: 'int (list)' is now number 1",
        "ctypedef fused $F:\n    <<list|tuple>>\n    <<tuple|list>>\ncdef int $f($F x) noexcept",
        "cdef int $f($F x) noexcept:\n    if $F is list: return 1\n    else: return 2",
        "ctypedef int (*$P)(object) noexcept\ndef $run():\n"
        "    capsule = sys.modules['pkg.shared'].__pyx_capi__['__pyx_fuse_0$f']\n"
        "    return (<$P>PyCapsule_GetPointer(capsule, 'int (PyObject *)'))([])",
        1,
    ),
    "fused specialisation appended": function(
        None,
        "double $f($F x) noexcept",
        "return x",
        "cdef double x = 4\n    return $f(x)",
        4,
        "ctypedef fused $F:\n    int\n    double\n    <<|float>>",
    ),
}

PLAIN_C = """
#include <Python.h>
static <<int|long>> twice(<<int|long>> x) { return 2 * x; }
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "MODULE"};
PyMODINIT_FUNC PyInit_MODULE(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *table = Py_BuildValue("{sN}", "$f", PyCapsule_New(twice, "<<int (int)|long (long)>>", NULL));
    PyModule_AddObject(module, "__pyx_capi__", table);
    return module;
}
"""
CALL = "def $run(): return $f(4)"

# These stop a client at import, so each has a module and a client to itself.
ALONE = {
    "signature changed in plain C": Change(
        "f: the signature was 'int (int)' and is now 'long (long)'",
        "cdef <<int $f(int|long $f(long>> x) noexcept",
        PLAIN_C,
        CALL,
        8,
        ".c",
    ),
    "function dropped in Python": Change(
        "f: is no longer exported",
        "cdef int $f(int x) noexcept",
        EXPORT + "<<export($f='int (int)')|>>",
        CALL,
        8,
        ".py",
    ),
    "variable retyped": Change(
        "v: the signature was 'int' and is now 'double'",
        "cdef <<int|double>> $v",
        "$v = 3",
        "def $run(): return $v",
        3,
    ),
    "class shrunk": Change(
        "C: instances were 32 bytes and are now 24, so clients fail to import",
        "cdef class $C:\n    cdef long a<<, b|>>",
        "cdef class $C: pass",
        "def $run(): return $C().a",
        0,
    ),
}
