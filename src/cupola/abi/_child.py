"""The parent's side of the process that imports the package."""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any, Self

# The child sees the packages that this process sees.
_START = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__package__}._worker import serve
serve(int(sys.argv[1]))
"""


class Failure(Exception):
    """A request raised, crashed the child or ran out of time. The message continues "it ..."."""


class Hang(Failure):
    pass


class Child:
    """Serves requests in one process until something goes wrong there, and then in a new one."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._cleanup = contextlib.ExitStack()
        self._served = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def ask(self, request: str, *arguments: Any) -> Any:
        """Call the function `request` of the worker. Raises Failure."""
        was_used = self._served > 0
        try:
            return self._ask(request, arguments)
        except Failure as failure:
            self._stop()
            if was_used and not isinstance(failure, Hang):  # an earlier module may be to blame
                return self.ask(request, *arguments)
            raise

    def _start(self) -> None:
        self._output = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._connection, theirs = multiprocessing.Pipe()
        self._cleanup.callback(self._connection.close)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._cleanup.callback(self._kill)

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # with whatever the package has started
        self._process.wait()

    def _stop(self) -> None:
        self._cleanup.close()
        self._served = 0

    def _ask(self, request: str, arguments: tuple[Any, ...]) -> Any:
        if not self._served:
            self._start()
        self._served += 1
        deadline = time.monotonic() + self._timeout
        with contextlib.suppress(EOFError, OSError):
            self._connection.send((self._timeout, request, arguments))
            while self._process.poll() is None and time.monotonic() < deadline:
                if self._connection.poll(0.05):
                    error, result = json.loads(self._connection.recv_bytes())
                    if error:
                        raise Failure(error)
                    return result
        try:
            status = self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Hang(f"did not finish in {self._timeout:g} s (see --timeout)") from None
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
        raise Failure(how + self._last_words())

    def _last_words(self) -> str:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 300))
        lines = self._output.read(300).decode(errors="replace").strip().splitlines()
        return f" after printing {lines[-1]!r}" if lines else ""
