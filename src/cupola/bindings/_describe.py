"""A function's signature and docstring, made when `inspect` or `help` asks."""

from inspect import Parameter, Signature
from typing import Any

from .._engine import Function
from ._library import NOT_INPUTS, library

_MANUALS = {
    "driver": "https://docs.nvidia.com/cuda/cuda-driver-api/",
    "nvrtc": "https://docs.nvidia.com/cuda/nvrtc/",
    "runtime": "https://docs.nvidia.com/cuda/cuda-runtime-api/",
    "nvjitlink": "https://docs.nvidia.com/cuda/nvjitlink/",
    "nvvm": "https://docs.nvidia.com/cuda/libnvvm-api/",
    "nvfatbin": "https://docs.nvidia.com/cuda/nvfatbin/",
    "cufile": "https://docs.nvidia.com/gpudirect-storage/api-reference-guide/",
    "nvml": "https://docs.nvidia.com/deploy/nvml-api/",
    "cudla": "https://docs.nvidia.com/cuda/cudla-api/",
}
_OUTPUTS = ("out", "keyed_out", "out_array")


def describe(function: Function, what: str) -> Any:
    owner = library(function.__module__.rpartition(".")[2])
    result, arguments = owner.entry(owner.key(function.__name__))[5:7]
    signature = Signature(
        [
            Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD,
                default=0 if mode == "inout" and optional else Parameter.empty,
            )
            for name, mode, *_, optional in arguments
            if mode not in NOT_INPUTS
        ]
    )
    if what == "signature":
        return signature
    outputs = (
        spec[3][0].replace("*", "struct") if spec[0] == "fields" else name
        for name, mode, spec, *_ in arguments
        if mode in (*_OUTPUTS, "inout")
    )
    returned = ["result"] if result else list(outputs)
    if function.__module__ == owner.module and not owner.is_snake:
        returned.insert(0, "status")
    return f"{function.__name__}{signature} -> {', '.join(returned) or None}\n\nSee {_MANUALS[owner.name]}"
