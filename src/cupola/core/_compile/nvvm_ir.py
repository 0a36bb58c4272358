"""Compiling NVVM IR with libNVVM."""

import weakref

from ...bindings import nvvm
from ...pathfinder import find_bitcode_lib
from . import flags, text
from .options import ProgramOptions, extra_modules

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\xedCN\x7f")  # plain, wrapped, and NVIDIA's wrapper

Module = tuple[str, bytes]


def module(code: str | bytes | bytearray) -> bytes:
    is_bitcode = not isinstance(code, str) and code.startswith(_BITCODE_MAGIC)
    return bytes(code) if is_bitcode else text.encode(text.source(code))  # type: ignore[arg-type]


def inputs(name: str, code: bytes, options: ProgramOptions) -> tuple[list[Module], bytes]:
    """The modules, and libdevice if it is wanted."""
    modules = [(name, code), *((str(label), module(extra)) for label, extra in extra_modules(options))]
    if not flags.read(options, "use_libdevice", flags.switch):
        return modules, b""
    with open(find_bitcode_lib("device"), "rb") as file:
        return modules, file.read()


class Compilation:
    """One nvvmProgram."""

    def __init__(self, modules: list[Module], libdevice: bytes) -> None:
        self.handle = nvvm.create_program()
        weakref.finalize(self, nvvm.destroy_program, self.handle).atexit = False
        for name, code in modules:
            nvvm.add_module_to_program(self.handle, code, len(code), name)
        if libdevice:
            nvvm.lazy_add_module_to_program(self.handle, libdevice, len(libdevice), "libdevice")

    def run(self, options: list[str]) -> bytes:
        nvvm.verify_program(self.handle, len(options), options)  # the compiler can crash on bad IR
        nvvm.compile_program(self.handle, len(options), options)
        code = bytearray(nvvm.get_compiled_result_size(self.handle))
        nvvm.get_compiled_result(self.handle, code)
        return bytes(code)

    def log(self) -> str:
        log = bytearray(nvvm.get_program_log_size(self.handle))
        nvvm.get_program_log(self.handle, log)
        return log.rstrip(b"\0").decode(errors="replace")
