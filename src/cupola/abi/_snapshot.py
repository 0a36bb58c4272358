"""The snapshot of one module: its format, and its file. docs/abi.md describes the keys."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from ._report import Misuse

Snapshot = dict[str, Any]

VERSION = 2
MAX_BYTES = 16 << 20
MAX_DEPTH = 6  # that of the schema, so whatever fits the schema is within it

# A dict lists the keys that may appear, or with the key `str` allows any; a list holds items of one shape;
# a tuple is a list of just these items; a set gives a choice.
_CALL = {"type": str, "optional": [str], "raises": str, "nogil": bool}
_STRUCT = {
    "kind": str,
    "extern": bool,
    "base": str,
    "final": bool,
    "basicsize": int,
    "size": int,
    "alignment": int,
    "fields": [(str, str)],
    "offsets": [int],
    "methods": [{"name": str, **_CALL, "final": bool}],
}
_UNVERSIONED = {"functions": {str: str}, "structs": {str: {"basicsize": int, "fields": [(str, str)]}}}
_SCHEMA = {
    "version": int,
    "module": str,
    "functions": {str: str},
    "declarations": {str: _CALL},
    "structs": {str: _STRUCT},
    "enums": {str: {str: {int, str, type(None)}}},
    "typedefs": {str: str},
}
SECTIONS = tuple(_SCHEMA)[2:]
_JSON_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a fraction",
    bool: "true or false",
    type(None): "null",
}


def _validate(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, (dict, list, tuple)):
        allowed = {dict if isinstance(shape, dict) else list}
    else:
        allowed = shape if isinstance(shape, set) else {shape}
    if type(value) not in allowed:
        wanted = " or ".join(sorted(_JSON_NAMES[kind] for kind in allowed))
        raise ValueError(f"{where or 'the top level'} is {_JSON_NAMES[type(value)]}, not {wanted}")
    if isinstance(value, str):
        value.encode()  # JSON can spell half a surrogate pair, which no report could print
    elif isinstance(shape, dict):
        for key, item in value.items():
            _validate(key, str, where)
            inner = f"{where}/{key[:80]}"
            if key not in shape and str not in shape:
                raise ValueError(f"{inner} is not a key of the format")
            _validate(item, shape.get(key, shape.get(str)), inner)
    elif isinstance(shape, (list, tuple)):
        if isinstance(shape, tuple) and len(value) != len(shape):
            raise ValueError(f"{where} has {len(value)} items, not {len(shape)}")
        for index, item in enumerate(value):
            _validate(item, shape[index % len(shape)], f"{where}/{index}")


def _require(record: dict[str, Any], where: str, *keys: str) -> None:
    for key in keys:
        if key not in record:
            raise ValueError(f"{where}/{key} is missing")


def _validate_whole(snapshot: Any) -> None:
    if not isinstance(snapshot, dict) or "version" not in snapshot:
        _validate(snapshot, _UNVERSIONED, "")
        if not snapshot:
            raise ValueError("it has neither /functions nor /structs")
        return
    _validate(snapshot, _SCHEMA, "")
    _require(snapshot, "", *_SCHEMA)
    if snapshot["version"] < 1:
        raise ValueError(f"there is no version {snapshot['version']}")
    for name, declaration in snapshot["declarations"].items():
        _require(declaration, f"/declarations/{name}", "type")
    for name, struct in snapshot["structs"].items():
        where = f"/structs/{name}"
        _require(struct, where, "kind")
        if "offsets" in struct:
            _require(struct, where, "fields", "size", "alignment")
            if len(struct["offsets"]) != len(struct["fields"]):
                raise ValueError(f"{where} does not have one offset for each field")
        for index, method in enumerate(struct.get("methods", ())):
            _require(method, f"{where}/methods/{index}", "name", "type")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return result


def load(path: Path) -> Snapshot:
    """Raises Misuse unless the file is a sound snapshot. One without "version" is the older tool's."""
    try:
        if not path.is_file():
            raise Misuse(f"{path} is not a regular file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Misuse(f"{path} is larger than a snapshot may be ({MAX_BYTES >> 20} MiB)")
        snapshot: Snapshot = json.loads(data, object_pairs_hook=_without_repeats)
        version = snapshot.get("version") if isinstance(snapshot, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise Misuse(
                f"{path} has version {version}, and this Cupola reads up to {VERSION}; upgrade Cupola"
            )
        _validate_whole(snapshot)
    except OSError as error:
        raise Misuse(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        why = error if isinstance(error, ValueError) else f"it is nested more than {MAX_DEPTH} deep"
        raise Misuse(f"{path} is damaged: {why}. Restore it, or generate it again with --force") from None
    return snapshot


def _render(value: Any, shape: Any, indent: str) -> str:
    """Each function, field, method and enum member gets one line."""
    inner = indent + "  "
    if value and isinstance(shape, dict) and "type" not in shape:
        keys = [key for key in shape if key in value] if str not in shape else list(value)
        lines = [f"{json.dumps(k)}: {_render(value[k], shape.get(k, shape.get(str)), inner)}" for k in keys]
        opening, closing = "{}"
    elif value and isinstance(shape, list) and shape != [int]:
        lines = [json.dumps(item) for item in value]
        opening, closing = "[]"
    else:
        return json.dumps(value)
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def encode(module: str, sections: Snapshot) -> bytes:
    """The file's content, which depends on nothing but the ABI."""
    ordered = {section: dict(sorted(sections[section].items())) for section in SECTIONS}
    content = (_render({"version": VERSION, "module": module, **ordered}, _SCHEMA, "") + "\n").encode()
    if len(content) > MAX_BYTES:
        raise Misuse(f"the snapshot of {module} would be over {MAX_BYTES >> 20} MiB; --exclude leaves it out")
    return content
