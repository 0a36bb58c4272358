"""The nodes that test a condition."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from .._base.enums import GraphConditionalType
from ._condition import GraphCondition
from ._node import GraphNode

if TYPE_CHECKING:
    from ._definition import GraphDefinition


class ConditionalNode(GraphNode):
    """The base of the nodes that test a condition, and the class of one that another library added."""

    __slots__ = ()
    _type: ClassVar[GraphConditionalType | None] = None

    @property
    def condition(self) -> GraphCondition | None:
        """What the node tests; None for another library's."""
        return self._record.conditional[1] if self._record.conditional else None

    @property
    def cond_type(self) -> GraphConditionalType | None:
        """IF, WHILE or SWITCH; None for another library's."""
        return self._type

    @property
    def branches(self) -> tuple[GraphDefinition, ...]:
        """The graphs that the node chooses among; none for another library's."""
        self._address()
        return tuple(map(self._graph._inner, self._record.bodies))


class IfNode(ConditionalNode):
    """It runs one graph, or nothing."""

    __slots__ = ()
    _type = GraphConditionalType.IF

    @property
    def then(self) -> GraphDefinition:
        """What runs if the condition is not 0."""
        return self.branches[0]


class IfElseNode(ConditionalNode):
    """It runs one of two graphs."""

    __slots__ = ()
    _type = GraphConditionalType.IF

    @property
    def then(self) -> GraphDefinition:
        """What runs if the condition is not 0."""
        return self.branches[0]

    @property
    def else_(self) -> GraphDefinition:
        """What runs if the condition is 0."""
        return self.branches[1]


class WhileNode(ConditionalNode):
    """It repeats a graph."""

    __slots__ = ()
    _type = GraphConditionalType.WHILE

    @property
    def body(self) -> GraphDefinition:
        """What runs for as long as the condition is not 0."""
        return self.branches[0]


class SwitchNode(ConditionalNode):
    """It runs the branch whose index is the condition, if there is one."""

    __slots__ = ()
    _type = GraphConditionalType.SWITCH
