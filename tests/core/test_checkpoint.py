"""Checkpointing: of a child of the test on a GPU, and else against a fake."""

import os
import subprocess
import sys
import uuid

import pytest

from cupola.bindings._errors import failed
from cupola.bindings.checked import driver
from cupola.core import CUDAError
from cupola.core.checkpoint import Process

CHILD = """
import numpy as np
from cupola.core import Device
device = Device()
device.set_current()
stream, values = device.create_stream(), np.arange(1000)
buffer = device.allocate(values.nbytes, stream=stream)
buffer.copy_from(values, stream=stream)
print("ready", flush=True)
input()
print(buffer.copy_to(np.zeros_like(values), stream=stream).sum())
"""
FAKE_PID = 4242


class FakeCheckpoints:
    def __init__(self, monkeypatch):
        self.state, self.refusal, self.arguments = "RUNNING", None, None
        steps = {
            "Lock": self._step("RUNNING", "LOCKED"),
            "Checkpoint": self._step("LOCKED", "CHECKPOINTED"),
            "Restore": self._step("CHECKPOINTED", "LOCKED"),
            "Unlock": self._step("LOCKED", "RUNNING"),
            "GetState": lambda pid: (
                self._find(pid) or driver.CUprocessState[f"CU_PROCESS_STATE_{self.state}"]
            ),
            "GetRestoreThreadId": lambda pid: self._find(pid) or pid + 1,
        }
        for name, function in steps.items():
            monkeypatch.setattr(driver, f"cuCheckpointProcess{name}", function)

    def _fail(self, status):
        raise failed(CUDAError(status), "cuCheckpointProcess", driver.CUresult[f"CUDA_ERROR_{status}"])

    def _find(self, pid):
        if pid != FAKE_PID:
            self._fail("NOT_INITIALIZED")

    def _step(self, before, after):
        def step(pid, arguments):
            self._find(pid)
            if self.refusal or self.state != before:
                self._fail(self.refusal or "ILLEGAL_STATE")
            self.state, self.arguments = after, arguments

        return step


@pytest.fixture
def fake(monkeypatch):
    return FakeCheckpoints(monkeypatch)


def go_round(process, mapping):
    """Takes each step, after trying every other that the state forbids."""
    allowed = {"running": {"lock"}, "locked": {"checkpoint", "unlock"}, "checkpointed": {"restore"}}
    for state, step, arguments in [
        ("running", "lock", [10_000]),
        ("locked", "checkpoint", []),
        ("checkpointed", "restore", [mapping]),
        ("locked", "unlock", []),
    ]:
        for wrong in {"lock", "checkpoint", "restore", "unlock"} - allowed[state]:
            with pytest.raises(
                CUDAError, match=rf"{wrong}\(\) needs .* is {state}, so the next step is .*{step}"
            ):
                getattr(process, wrong)()
        assert process.state == state
        getattr(process, step)(*arguments)
    assert process.state == "running" and process.restore_thread_id > 0


@pytest.mark.gpu
def test_a_child_keeps_its_memory_through_a_checkpoint(device):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes, env=environment, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            process = Process(child.pid)
            try:
                assert process.state == "running"
            except RuntimeError as error:
                pytest.skip(str(error))
            can_map = (
                hasattr(driver.CUcheckpointRestoreArgs, "gpuPairs") and len(device.get_all_devices()) == 1
            )
            go_round(process, {device.uuid: device.uuid} if can_map else None)
            assert child.communicate("\n", timeout=20)[0] == f"{sum(range(1000))}\n"
        finally:
            child.kill()


def test_each_step_needs_its_state(fake):
    go_round(Process(FAKE_PID), None)


def test_the_timeout_and_every_form_of_uuid_reach_the_driver(fake):
    process, ids = Process(FAKE_PID), [uuid.UUID(int=2**120 + number) for number in range(4)]
    process.lock(250)
    assert fake.arguments.timeoutMs == 250
    process.checkpoint()
    struct = driver.CUuuid()
    struct.bytes = ids[3].bytes
    mapping = {str(ids[0]): f"GPU-{ids[1]}", ids[2]: struct}
    if driver.CUDA_VERSION < 13000:
        with pytest.raises(RuntimeError, match="needs CUDA 13"):
            process.restore(mapping)
        return
    process.restore(mapping)
    found = [side.bytes for pair in fake.arguments.gpuPairs for side in (pair.oldUuid, pair.newUuid)]
    assert fake.arguments.gpuPairsCount == 2 and found == [one.bytes for one in ids]


@pytest.mark.parametrize(
    ("pid", "refusal", "kind", "message"),
    [
        (FAKE_PID + 1, None, CUDAError, "is there a process 4243"),
        (FAKE_PID, "NOT_READY", CUDAError, "still busy after the timeout"),
        (FAKE_PID, "NOT_SUPPORTED", RuntimeError, "cannot checkpoint"),
    ],
)
def test_a_failure_is_explained(fake, pid, refusal, kind, message):
    fake.refusal = refusal
    with pytest.raises(kind, match=message) as caught:
        Process(pid).lock()
    assert isinstance(caught.value, CUDAError) and caught.value.status


@pytest.mark.parametrize(
    ("attempt", "kind", "message"),
    [
        (lambda: Process(0), ValueError, "pid must be 1 to"),
        (lambda: Process(2**32 + FAKE_PID), ValueError, "pid must be 1 to"),
        (lambda: Process(True), TypeError, "not bool"),
        (lambda: Process(FAKE_PID).lock(-1), ValueError, "timeout_ms"),
        (lambda: Process(FAKE_PID).lock(1.5), TypeError, "timeout_ms"),
        (lambda: Process(FAKE_PID).restore([1]), TypeError, "gpu_mapping"),
        (lambda: Process(FAKE_PID).restore({0: 1}), TypeError, "not int"),
        (lambda: Process(FAKE_PID).restore({"abcd": "xyz"}), ValueError, "unlike 'abcd'"),
    ],
)
def test_a_bad_argument_never_reaches_the_driver(fake, attempt, kind, message):
    with pytest.raises(kind, match=message):
        attempt()
    assert fake.state == "RUNNING"
