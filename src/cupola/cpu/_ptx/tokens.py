"""Text to tokens, and tokens to numbers."""

import operator
import re
from collections.abc import Callable

from .errors import PTXError
from .limits import MAX_NESTING, MAX_TEXT_BYTES, MAX_TOKEN_LENGTH
from .syntax import Number

_TOKEN = re.compile(
    r"""
    [A-Za-z_$%](?:[\w$.]+|::)*+         # a name, or an opcode with its modifiers
    | \d+\.\d*(?:[eE][-+]?\d+)? | \d+[eE][-+]?\d+ | \d\w*
    | \.\w+(?:::\w+)*                   # a directive
    | //[^\n]* | /\*(?s:.*?)(?:\*/|\Z) | "[^"\n]*"
    | << | >> | \n | \S
    """,
    re.VERBOSE | re.ASCII,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})U?")
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]*([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)")
_NAME_START = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$%")
_OPERATORS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << (b & 63)),
    ">>": (4, lambda a, b: a >> (b & 63)),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
}


def is_name(token: str) -> bool:
    return token[:1] in _NAME_START and token != "WARP_SZ"


class Tokens:
    """A cursor. `token` is the next token, or "" at the end, and `line` is where it stands."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEXT_BYTES:
            raise PTXError(1, f"the text is {len(text)} bytes long, and the limit is {MAX_TEXT_BYTES}")
        self._matches = _TOKEN.finditer(text.rstrip("\0"))
        self.line = 1
        self.token = " "
        self.next()

    def error(self, problem: str) -> PTXError:
        return PTXError(self.line, problem)

    def expected(self, what: str) -> PTXError:
        found = repr(self.token[:60]) if self.token else "the end of the text; is it truncated?"
        return self.error(f"expected {what}, found {found}")

    def next(self) -> str:
        taken = self.token
        if not taken:
            raise self.expected("more")
        for match in self._matches:
            token = match[0]
            if token == "\n":
                self.line += 1
            elif token.startswith(("//", "/*")):
                self.line += token.count("\n")
            elif len(token) > MAX_TOKEN_LENGTH:
                raise self.error(f"a token is longer than the limit of {MAX_TOKEN_LENGTH} characters")
            else:
                self.token = token
                return taken
        self.token = ""
        return taken

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.next()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(repr(token))

    def name(self) -> str:
        if not is_name(self.token):
            raise self.expected("a name")
        return self.next()

    def string(self) -> str:
        if len(self.token) < 2 or self.token[0] != '"':
            raise self.expected("a string")
        return self.next()[1:-1]

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(f"nesting is deeper than the limit of {MAX_NESTING}")

    def natural(self) -> int:
        match = _INTEGER.fullmatch(self.token)
        if not match:
            raise self.expected("a number")
        self.next()
        digits = match[1]
        return int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)

    def integer(self) -> int:
        return self._whole(self.number())

    def number(self, depth: int = 0, binding: int = 0) -> Number:
        """A literal or a constant expression."""
        left = self._term(depth)
        while self.token in _OPERATORS and _OPERATORS[self.token][0] > binding:
            strength, apply = _OPERATORS[self.next()]
            value = apply(self._whole(left), self._whole(self.number(depth + 1, strength)))
            left = Number((value + (1 << 63)) % (1 << 64) - (1 << 63))
        return left

    def _whole(self, number: Number) -> int:
        if number.float_bytes or not isinstance(number.value, int):
            raise self.error("expected an integer, found a float")
        return number.value

    def _term(self, depth: int) -> Number:
        self.check_depth(depth)
        if self.accept("("):
            inner = self.number(depth + 1)
            self.expect(")")
            return inner
        if self.accept("-"):
            value, size = self._term(depth + 1)
            return Number(int(value) ^ 1 << 8 * size - 1, size) if size else Number(-value)
        if self.accept("~"):
            return Number(~self._whole(self._term(depth + 1)))
        if self.accept("WARP_SZ"):
            return Number(32)
        if _FLOAT_BITS.fullmatch(self.token):
            digits = self.next()[2:]
            return Number(int(digits, 16), len(digits) // 2)
        if _DECIMAL.fullmatch(self.token):
            return Number(float(self.next()))
        return Number(self.natural())
