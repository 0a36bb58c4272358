"""A child process. Whatever runs the package's code, or Cython's, happens in one."""

import importlib
import json
import math
import os
import resource
import signal


def ready() -> None:
    """The request that shows that the process has started."""


def serve(descriptor: int) -> None:
    """Answer requests until the parent goes. Each request and reply is a line of JSON."""
    os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open(descriptor, "rb") as requests, open(descriptor, "wb", closefd=False) as replies:
        for line in requests:
            timeout, request, arguments = json.loads(line)
            module, function = request.split(".")
            signal.alarm(math.ceil(timeout) + 5)  # ends a hang even if the parent has been killed
            try:
                result = getattr(importlib.import_module(f".{module}", __package__), function)(*arguments)
                reply = json.dumps([None, result])
            except BaseException as error:
                text = " ".join(str(error).split())[:400]
                reply = json.dumps([f"raised {type(error).__name__}: {text}", None])
            signal.alarm(0)
            replies.write(reply.encode() + b"\n")
            replies.flush()
