"""What the executor raises."""

from typing import Literal

Reason = Literal["illegal_address", "misaligned_address", "assert", "trap", "deadlock"]


class PTXError(Exception):
    """The PTX is malformed or past a limit. `line` is the line of the PTX text, from 1."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line = line
        self.problem = problem

    def __str__(self) -> str:
        return f"PTX line {self.line}: {self.problem}"


class UnsupportedError(PTXError):
    """The PTX may be valid, but it needs something that the executor lacks."""


class KernelFault(Exception):
    """A running kernel did something that it cannot continue from."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class LaneFault(Exception):
    """A fault as an instruction sees it. The scheduler adds the kernel, thread and source line."""

    def __init__(self, reason: Reason, lane: int, problem: str) -> None:
        super().__init__(reason, lane, problem)
        self.reason = reason
        self.lane = lane
        self.problem = problem
