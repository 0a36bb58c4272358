"""The parent's side of a child process."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from typing import Any, Self

PATIENCE = 600  # seconds for our own work and Cython's
# The child sees the packages that this process sees, and no arguments, which some parse when imported.
_START = f"""
import sys
descriptor, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from {__package__}._worker import serve
serve(int(descriptor))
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
        self._is_running = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def ask(self, request: str, *arguments: Any) -> Any:
        """Call `request`, which is "module.function" within this package. Raises Failure."""
        was_running = self._is_running
        try:
            if not was_running:
                self._start()
                self._ask("_worker.ready", (), PATIENCE)
            return self._ask(request, arguments, self._timeout)
        except Failure as failure:
            self._stop()
            if was_running and not isinstance(failure, Hang):  # an earlier module may be to blame
                return self.ask(request, *arguments)
            raise

    def _start(self) -> None:
        self._output = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._connection, theirs = socket.socketpair()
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
        self._is_running = True

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # with whatever the package has started
        self._process.wait()

    def _stop(self) -> None:
        self._cleanup.close()
        self._is_running = False

    def _ask(self, request: str, arguments: tuple[Any, ...], timeout: float) -> Any:
        deadline = time.monotonic() + timeout
        reply = bytearray()
        with contextlib.suppress(OSError):
            self._connection.sendall(json.dumps([timeout, request, arguments]).encode() + b"\n")
            # A process that the package has forked may keep the connection open after the child has died.
            while self._process.poll() is None and time.monotonic() < deadline:
                if select.select([self._connection], [], [], 0.1)[0]:
                    if not (data := self._connection.recv(1 << 20)):
                        break
                    reply += data
                if reply.endswith(b"\n"):
                    error, result = json.loads(reply)
                    if error:
                        raise Failure(error)
                    return result
        try:
            status = self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Hang(f"did not finish in {timeout:g} s (see --timeout)") from None
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
        raise Failure(how + self._last_words())

    def _last_words(self) -> str:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 300))
        lines = self._output.read(300).decode(errors="replace").strip().splitlines()
        return f" after printing {lines[-1]!r}" if lines else ""
