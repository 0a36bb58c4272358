"""Evaluates the constant expressions of enum members, array sizes and exception values."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

_OPERATORS: dict[type, Callable[..., int]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: abs(a) // abs(b) * (1 if a * b > 0 else -1),
    ast.FloorDiv: operator.floordiv,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.RShift: operator.rshift,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
}
_INTEGER = re.compile(r"(?<![\w.])(0[xX][0-9a-fA-F]+|\d+)[uUlL]*(?![\w.])")
_CAST = re.compile(r"\((?:enum \w+|(?:unsigned |signed )?(?:int|long))\)")


def _value(node: Any) -> int:
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_value(node.operand))
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    if not isinstance(node, ast.Constant):
        raise ValueError
    if isinstance(node.value, str):
        return ord(node.value)
    if isinstance(node.value, (int, float)) and node.value == int(node.value):
        return int(node.value)
    raise ValueError


def _decimal(match: re.Match[str]) -> str:
    return str(int(match[1], 16 if match[1][1:2] in ("x", "X") else 8 if match[1][0] == "0" else 10))


def evaluate(code: str, known: dict[str, int | str]) -> int | str:
    """The integer that the C expression gives, or else its text, with the constants of `known` filled in."""
    code = re.sub(r"\w+", lambda name: f"({known[name[0]]})" if name[0] in known else name[0], code)
    try:
        return _value(ast.parse(_INTEGER.sub(_decimal, _CAST.sub("", code)), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, TypeError, ArithmeticError):
        return code


def expression(node: Any) -> str:
    """A constant in Cython's tree, as C."""
    if isinstance(node.constant_result, int):
        return str(int(node.constant_result))
    if hasattr(node, "operand1"):
        return f"({expression(node.operand1)} {node.operator} {expression(node.operand2)})"
    if inner := getattr(node, "operand", None) or getattr(node, "arg", None):  # a cast has no operator
        return f"{getattr(node, 'operator', '')}({expression(inner)})"
    if entry := getattr(node, "entry", None):
        return str(entry.cname)
    if kind := getattr(node, "arg_type", None):
        return f"sizeof({kind})"
    return str(getattr(node, "value", "?"))
