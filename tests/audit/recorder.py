"""A stand-in for one library, compiled against its headers. Each function hands its arguments to Python."""

import ctypes
import fcntl
import pickle
import subprocess
from contextlib import contextmanager

from . import header as headers

_HOOK = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)


@contextmanager
def locked(folder):
    """Test processes share what they build."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def build(root, library, line):
    """The Header, what a C program links to by each name (plain, per thread), and the shared object."""
    with locked(root / f"{library}-{line}") as folder:
        if not (folder / "header.pickle").exists():
            header = headers.read(library, line)
            _compile(folder, library, line, header)
            plain, per_thread = _links(library, line), _links(library, line, headers.PER_THREAD)
            links = [plain, {n: plain[n] if s in header.inline else s for n, s in per_thread.items()}]
            (folder / "header.pickle").write_bytes(pickle.dumps((header, links)))
    return *pickle.loads((folder / "header.pickle").read_bytes()), folder / "recorder.so"


def _definition(symbol, prototype):
    """The header declares the function too, so the compiler refuses a definition that differs."""
    count = len(prototype.parameters)
    parameters = ", ".join(f"__typeof__({p.spelling}) a{i}" for i, p in enumerate(prototype.parameters))
    returns = prototype.result.type.kind != "void"
    return (
        f"#undef {symbol}\n{prototype.result.spelling} {symbol}({parameters or 'void'}) {{\n"
        f"    const void *arguments[] = {{{''.join(f'&a{i}, ' for i in range(count))}0}};\n"
        f"    {prototype.result.spelling if returns else 'int'} result = {{0}};\n"
        f"    audit_hook(__func__, arguments, &result);\n"
        f"    return{' result' * returns};\n}}\n"
    )


def _compile(folder, library, line, header):
    parts = {
        "plain": (header.functions, []),
        "per_thread": (header.per_thread_functions, [headers.PER_THREAD]),
    }
    for name, (functions, extra) in parts.items():
        hook = f"{'extern ' if extra else ''}void (*audit_hook)(const char *, const void **, void *);\n"
        definitions = "".join(_definition(*function) for function in functions.items())
        (folder / f"{name}.c").write_text(headers.includes(library) + hook + definitions)
        command = [headers.CC, "-c", "-O0", "-fPIC", "-w", *headers.flags(library, line), *extra, f"{name}.c"]
        subprocess.run(command, cwd=folder, check=True)
    subprocess.run(
        [headers.CC, "-shared", "plain.o", "per_thread.o", "-o", "recorder.so"], cwd=folder, check=True
    )


def _links(library, line, *extra):
    names = [d["name"] for d in headers.declarations(library, line) if d["kind"] == "function"]
    text = subprocess.check_output(
        [headers.CC, "-E", "-P", "-w", *headers.flags(library, line), *extra, "-xc", "-"],
        input=f"{headers.includes(library)}AUDIT_NAMES {' '.join(names)}\n",
        text=True,
    )
    return dict(zip(names, text.partition("AUDIT_NAMES")[2].split(), strict=True))


class Recorder:
    """A Provider for the loader. Each call goes to `on_call(symbol, argument addresses, result address)`."""

    def __init__(self, root, library, line):
        self.header, self.links, path = build(root, library, line)
        self.prototypes = self.header.functions | self.header.per_thread_functions
        self.on_call = lambda symbol, arguments, result: None
        self.errors = []  # ctypes cannot raise through C
        self._loaded = ctypes.CDLL(str(path))
        self._hook = _HOOK(self._called)
        ctypes.c_void_p.in_dll(self._loaded, "audit_hook").value = ctypes.cast(
            self._hook, ctypes.c_void_p
        ).value

    def _called(self, symbol, arguments, result):
        symbol = symbol.decode()
        try:
            self.on_call(symbol, arguments[: len(self.prototypes[symbol].parameters)], result)
        except Exception as error:
            self.errors.append(f"{type(error).__name__}: {error}")

    def address(self, name, symbol):
        return ctypes.cast(self._loaded[symbol], ctypes.c_void_p).value if symbol in self.prototypes else None

    def describe(self):
        return "the recording library lacks it"
