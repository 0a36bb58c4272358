"""What a command has to say."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Misuse(Exception):
    """The command cannot give a verdict."""


class Finding(NamedTuple):
    """`name` is what the message is about within the module, and is empty for the module as a whole."""

    module: str
    name: str
    message: str

    @property
    def subject(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    def __str__(self) -> str:
        return one_line(f"{self.subject}: {self.message}")


@dataclass
class Report:
    """`problems` are the breaks of a check, or the modules that could not be recorded."""

    modules: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    additions: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


def one_line(text: str) -> str:
    """Escape what a terminal would act on, since names and messages come from other people's files."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
