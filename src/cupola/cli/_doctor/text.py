"""Lays the report out as plain text, with no colours, so that it survives being pasted."""

import os
import re
import textwrap
from collections.abc import Iterator

from .probes import Facts

_WIDTH = 100

_ORIGINS = {
    "site-packages": "wheels",
    "system-search": "system loader",
    "system-ctk-root": "beside a library",
    "supported_install_dir": "usual folder",
    "CUDA_PATH": "CUDA_PATH or CUDA_HOME",
    "was-already-loaded-from-elsewhere": "already loaded",
}


def render(report: Facts) -> str:
    sections = (_summary(report), _components(report["components"]), _problems(report), _verdict(report))
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _summary(report: Facts) -> Iterator[str]:
    python, driver, line = report["python"], report["driver"], report["line"]
    gpus = [
        f"{ordinal}: {gpu['name']}, sm_{gpu['arch']}, {gpu['memory_bytes'] / 2**30:.1f} GiB"
        for ordinal, gpu in enumerate(report["gpus"]["devices"])
    ]
    rows = {
        "Cupola": [f"{report['cupola']} on {report['platform']}"],
        "Python": [f"{python['version']}, {python['executable']}"],
        "cuda.*": [_cuda_names(report["cuda_names"])],
        "Variables": [f"{name}={value}" for name, value in report["environment"].items()],
        "Driver": [*_driver(driver), *_passed_over(driver)],
        "GPUs": gpus or ["none"],
        "CUDA line": [f"{line['major']}, because {line['reason']}" if line["major"] else "not settled"],
    }
    for label, values in rows.items():
        yield from (f"{'' if i else label:<11}{value}" for i, value in enumerate(values))


def _cuda_names(names: Facts) -> str:
    upstream = ", ".join(f"{name} {version}" for name, version in names["upstream"].items())
    if names["served_by"] == "cupola":
        return f"Cupola, through `{names['through']}`" + (f", in place of {upstream}" if upstream else "")
    return f"NVIDIA's {upstream}; try `cupola run`" if upstream else "not installed; `cupola run` serves them"


def _driver(driver: Facts) -> Iterator[str]:
    if not driver["path"]:
        yield "none"
        return
    module = driver["kernel_module"]
    facts = [driver["version"], driver["cuda"] and f"supports CUDA {driver['cuda']}"]
    facts.append(module and module != driver["version"] and f"kernel module {module}")
    yield ", ".join(filter(None, facts)) or "version unknown"
    yield driver["path"]


def _components(components: dict[str, Facts]) -> Iterator[str]:
    """Grouped by toolkit, which shows at a glance whether there is one."""
    toolkits: dict[str | None, dict[str, Facts]] = {}
    for name, facts in sorted(components.items(), key=lambda item: not item[1]["path"]):
        toolkits.setdefault(facts["toolkit"], {})[name] = facts
    for number, (root, members) in enumerate(toolkits.items()):
        origins = dict.fromkeys(_ORIGINS.get(f["found_via"], str(f["found_via"])) for f in members.values())
        yield "\n" * bool(number) + (f"From {root} ({', '.join(origins)})" if root else "Not found")
        for name, facts in members.items():
            version = facts["version"] or "?"
            yield f"  {name:<16} {version:<11} {_under(root, facts['path'])}" if root else f"  {name}"
            yield from (f"      {row}" for row in _passed_over(facts, root))


def _under(root: str, path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name).removeprefix(f"{root}/")


def _passed_over(facts: Facts, root: str | None = None) -> Iterator[str]:
    for other in facts["passed_over"]:
        path = other["path"].removeprefix(f"{root}/") if root else other["path"]
        yield f"skipped {path}: {other['reason']}"


def _problems(report: Facts) -> Iterator[str]:
    for number, problem in enumerate(report["problems"]):
        yield "\n" * bool(number) + _wrap(f"{problem['severity'].capitalize()}: ", problem["message"])
        yield _wrap("  Cure: ", problem["cure"])


def _wrap(label: str, sentence: str) -> str:
    """A `command` stays on one line, so that it can be copied."""
    glued = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), sentence)
    wrapper = textwrap.TextWrapper(
        _WIDTH, label, " " * len(label), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(glued).replace("\0", " ")


def _verdict(report: Facts) -> Iterator[str]:
    yield "A test kernel compiled and ran on GPU 0." if report["ok"] else "Kernels can't run on a GPU."
