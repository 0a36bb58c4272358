"""Gets the C++ type of a kernel whose symbol does not spell it out: `extern "C"`, or a template's instance.

NVRTC is asked for the mangled name of `probe<decltype(kernel)>`. The probe is a kernel template that is
declared and never defined, in a header of its own, so the code, the log and the line numbers do not change.
"""

import re

from .mangling import CppType, demangle

NAME = "__cupola_probe"
HEADER = f"{NAME}.h"
DECLARATION = f"template <class> __global__ void {NAME}();"

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*\#(?:\\\r?\n|[^\n])*
        |("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|[A-Za-z_]\w*|[{}();])""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


def expression(kernel: str) -> str:
    return f"{NAME}<decltype({kernel})>"


def parameters(lowered: str) -> tuple[CppType, ...] | None:
    """The kernel's parameters, from the probe's mangled name."""
    probe = demangle(lowered)
    if probe is None or len(probe.template_arguments) != 1:
        return None
    function = probe.template_arguments[0].inner or probe.template_arguments[0]
    return function.items if function.kind == "function" else None


def guess_c_kernels(source: str) -> dict[str, str]:
    """Symbol -> qualified name, for what look like `extern "C"` kernels.

    Macros can fool this. A wrong or missing guess costs one more compile, and nothing else.
    """
    found: dict[str, str] = {}
    scopes: list[list[str]] = []  # the words before each open brace
    statement: list[str] = []
    parentheses = 0
    for token in filter(None, _TOKEN.findall(source) if '"C"' in source else ()):
        if token == "(" and not parentheses and "__global__" in statement and "void" in statement[:-1]:
            name = statement[-1]
            is_attribute = name.startswith("__") and name.endswith("__")
            if not is_attribute and any('"C"' in words for words in (*scopes, statement)):
                spaces = [
                    w
                    for words in scopes
                    if "namespace" in words
                    for w in words[words.index("namespace") + 1 :]
                ]
                found[name] = "::".join([*spaces, name])
                statement = []
        if token in "()":
            parentheses = max(parentheses + (1 if token == "(" else -1), 0)
        elif token in "{};":
            scopes = [*scopes, statement] if token == "{" else scopes[:-1] if token == "}" else scopes
            statement = []
        elif not parentheses:
            statement.append(token)
    return found
