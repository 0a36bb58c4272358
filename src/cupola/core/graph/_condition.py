"""The variables that conditional nodes test."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from .._base.checks import unsigned
from .._base.driver import driver
from .._base.ownership import Made
from .._launch.scalars import Mismatch
from .._launch.signature import Parameter

if TYPE_CHECKING:
    from ._contents import Contents

_ASSIGN_DEFAULT = 1


class GraphCondition(Made):
    """A value that one conditional node tests. Pass it to a kernel of the same graph, which sets it with
    `cudaGraphSetConditional`."""

    __slots__ = ("__weakref__", "_context", "_handle", "_home")
    _made_by = "GraphDefinition.create_condition or GraphBuilder.create_condition"
    _context: int
    _handle: int
    _home: weakref.ref[Contents]  # weak, since the graph keeps its kernels' arguments

    @classmethod
    def _create(cls, contents: Contents, context: int, default: Any) -> GraphCondition:
        value, flags = (
            (0, 0) if default is None else (unsigned(default, "default_value", 32), _ASSIGN_DEFAULT)
        )
        self = object.__new__(cls)
        self._handle = int(driver.cuGraphConditionalHandleCreate(contents.address, context, value, flags))
        self._context, self._home = context, weakref.ref(contents)
        return self

    @property
    def handle(self) -> int:
        """The CUgraphConditionalHandle, which means something only in its own graph."""
        return self._handle

    def _belongs_with(self, contents: Contents) -> bool:
        home = self._home()
        return home is not None and bool(home.address) and home.root is contents.root

    def _as_argument(self, parameter: Parameter, stream: object) -> int:
        form = parameter._form
        if parameter.size != 8 or form.kind in ("pointer", "vector") or "float" in form.element:
            raise Mismatch(TypeError, "got a GraphCondition, which is for a cudaGraphConditionalHandle")
        return self._handle

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GraphCondition):
            return NotImplemented
        return self._handle == other._handle and self._home is other._home

    def __hash__(self) -> int:
        return hash(self._handle)

    def __repr__(self) -> str:
        return f"<GraphCondition handle={self._handle:#x}>"
