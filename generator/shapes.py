"""Writes one correctly typed C function per call shape, such as "u4 p i4" for `unsigned f(void *, int)`."""

from collections.abc import Iterable

_SCALARS = {
    **{f"i{size}": f"int{8 * size}_t" for size in (1, 2, 4, 8)},
    **{f"u{size}": f"uint{8 * size}_t" for size in (1, 2, 4, 8)},
    "f4": "float",
    "f8": "double",
    "p": "void *",
}


def source(shapes: Iterable[str]) -> str:
    ordered = sorted(set(shapes))
    rows = ["/* Generated from the model; do not edit. */", '#include "call.h"', ""]
    for code in sorted({code for shape in ordered for code in shape.split()} - {*_SCALARS, "v"}):
        size, align = code[1:].split("a")
        rows.append(f"typedef struct {{ _Alignas({align}) char bytes[{size}]; }} {code};")
    for index, shape in enumerate(ordered):
        result, *arguments = shape.split()
        types = ", ".join(_SCALARS.get(code, code) for code in arguments) or "void"
        values = ", ".join(
            f"a[{i}].{code}" if code in _SCALARS else f"*({code} *)a[{i}].p"
            for i, code in enumerate(arguments)
        )
        call = f"(({'void' if result == 'v' else _SCALARS.get(result, result)} (*)({types}))f)({values})"
        if result == "v":
            body = f"{call}; return (Value){{0}};"
        elif result in _SCALARS:
            body = f"return (Value){{.{result} = {call}}};"
        else:
            body = f"{result} r = {call}; Value v = {{0}}; memcpy(&v, &r, sizeof r); return v;"
        head = f"static Value shape{index}(Symbol f, const Value *{'a' if arguments else 'Py_UNUSED(a)'})"
        rows.append(f"{head} {{ {body} }}")
    rows.append("\nconst Shape shapes[] = {")
    rows += [f'    {{"{shape}", shape{index}}},' for index, shape in enumerate(ordered)]
    return "\n".join([*rows, "    {NULL, NULL},", "};", ""])
