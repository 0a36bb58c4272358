"""A kernel's name and parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._compile.mangling import CppType
from .forms import Form, form_of

_DESCRIPTIONS = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Parameter:
    """One parameter. `type` is its C++ spelling, or as much as is known, such as "<4 bytes>"."""

    type: str
    offset: int
    size: int
    _form: Form = field(repr=False)


@dataclass(frozen=True)
class Signature:
    """Prints as in C++: `saxpy(float, const float *, float *, int)`."""

    name: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(parameter.type for parameter in self.parameters)})"

    def __repr__(self) -> str:
        return f"<Signature {self}>"


def make_signature(
    name: str, layout: Sequence[tuple[int, int]], cpp: Sequence[CppType] | None, ptx: Sequence[str] | None
) -> Signature:
    """`layout` is the driver's (offset, size) for each parameter. It overrules types that disagree."""
    parameters = []
    for index, (offset, size) in enumerate(layout):
        cpp_type = cpp[index] if cpp is not None and len(cpp) == len(layout) else None
        form = form_of(cpp_type, ptx[index] if ptx else None, size)
        parameters.append(
            Parameter(cpp_type.spelling if cpp_type else _describe(form, size), offset, size, form)
        )
    return Signature(name, tuple(parameters))


def _describe(form: Form, size: int) -> str:
    return _DESCRIPTIONS.get(form.element) or {
        "integer": f"<{8 * size}-bit integer>",
        "word": "<pointer or 64-bit integer>",
        "pointer": "<pointer>",
    }.get(form.kind, f"<{size} bytes>")
