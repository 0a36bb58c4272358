"""ABI snapshots. tests/abi has the messages for each kind of damage, and for each limit."""

import json
from pathlib import Path

from cupola.abi import _snapshot
from cupola.abi._compare import Comparison
from cupola.abi._report import Misuse

from .mutator import fuzz

SAMPLE = Path(__file__).parent.parent / "samples/abi_v1/geo/shapes.abi.json"


def samples():
    """Version 1, and the same with no version."""
    now = json.loads(SAMPLE.read_bytes())
    structs = {
        name: {key: struct[key] for key in ("basicsize", "fields") if key in struct}
        for name, struct in now["structs"].items()
    }
    return [SAMPLE.read_bytes(), json.dumps({"functions": now["functions"], "structs": structs}).encode()]


def test_a_damaged_snapshot_is_refused_or_can_be_compared_and_reported(tmp_path):
    path, now = tmp_path / "shapes.abi.json", _snapshot.load(SAMPLE)

    def compare(data):
        path.unlink(missing_ok=True)  # overwriting would make the file system flush
        path.write_bytes(data)
        found = Comparison(_snapshot.load(path), now, has_pxd=True)
        for name, message in found.breaks + found.additions:
            f"{name}: {message}".encode()
        return bool(found.breaks)

    outcomes = fuzz(samples(), 1500, compare, Misuse)
    assert outcomes[True] > 50 and outcomes[False] > 10 and outcomes["refused"] > 500
