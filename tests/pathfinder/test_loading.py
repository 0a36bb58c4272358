"""Loading, and what a result tells."""

from pathfinder.machines import library, write

MAPPED = "def mapped(name): return name in open('/proc/self/maps').read()"


def test_a_library_has_one_result_in_any_letter_case_and_from_any_thread(machine):
    machine.wheels("13.5")
    race = """
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-6)
        results = list(ThreadPoolExecutor(8).map(load, ["nvjitlink", "nvJitLink", "NVJITLINK"] * 8))
    """
    assert machine.value("len(set(map(id, results))), results[0].found_via", race) == [1, "site-packages"]


def test_a_child_can_search_though_it_was_forked_during_a_search(machine):
    machine.wheels("13.5")
    fork = """
        import signal, threading, warnings
        from cupola.pathfinder._once import once
        warnings.simplefilter("ignore")
        inside = threading.Event()
        threading.Thread(target=once(lambda: inside.set() or threading.Event().wait()), daemon=True).start()
        inside.wait()
        if not os.fork():
            signal.alarm(20)
            os._exit(load("nvrtc").version != "13.5")
    """
    assert machine.value("os.wait()[1]", fork) == 0


def test_what_a_library_needs_is_loaded_first(machine):
    needed = library(machine.site / "nvidia/cu13/lib/libcublasLt.so.13")
    library(machine.site / "nvidia/cudnn/lib/libcudnn.so.9", flags=("-Wl,--no-as-needed", str(needed)))
    assert machine.value("load('cudnn').found_via, mapped('libcublasLt')", MAPPED) == ["site-packages", True]
    needed.unlink()
    assert "needs cublasLt: libcublasLt.so.13 was not found" in machine.value("failure(load, 'cudnn')")


def test_a_file_can_be_found_without_loading_it(machine):
    machine.wheels("13.5")
    found = machine.value(
        "find_file('cudart'), mapped('libcudart'), failure(find_file, 'cufile')[:23]",
        f"from cupola.pathfinder._libraries import find_file\n{MAPPED}",
    )
    assert found == ["site/nvidia/cu13/lib/libcudart.so.13", False, "DynamicLibNotFoundError"]


def test_a_failure_is_not_remembered(machine):
    toolkit = machine.toolkit("late", "13.0")
    before = f"assert failure(load, 'nvrtc'); os.environ['CUDA_HOME'] = {str(toolkit)!r}"
    assert machine.value("load('nvrtc').found_via", before) == "CUDA_PATH"


def test_a_version_comes_from_the_wheel_the_file_name_or_the_toolkit(machine):
    machine.wheels("13.5", ["nvrtc", "nvJitLink"])
    write(machine.site / "nvidia_cuda_nvrtc-13.5.79.dist-info/METADATA")
    write(
        machine.site / "nvidia_nvjitlink-13.1.1.dist-info/METADATA"
    )  # left behind; the library knows better
    link = machine.toolkit("usr/local/cuda", "13.0", ["cudart", "headers", "nvvm"]) / "lib/libcudart.so.13"
    link.symlink_to(link.rename(link.with_name("libcudart.so.13.0.96")))
    versions = machine.value("[load(name).version for name in ('nvrtc', 'nvjitlink', 'cudart', 'nvvm')]")
    assert versions == ["13.5.79", "13.5", "13.0.96", "13.0"]


def test_a_stub_is_taken_only_when_there_is_no_driver(machine):
    stub, real = machine.driver(status=34, folder="cuda/stubs"), machine.driver()
    machine.variables["LD_LIBRARY_PATH"] = f"{stub.parent}:{real.parent}"
    before = "from cupola.pathfinder._gpu import why_no_gpu"
    assert machine.value("load('cuda').abs_path, why_no_gpu()", before) == ["driver/libcuda.so.1", None]
    real.unlink()
    assert machine.value("why_no_gpu()", before) == "cuda/stubs/libcuda.so.1 is a stub and not a driver"


def test_no_driver_and_an_old_driver_are_told_apart(machine):
    before = "from cupola.pathfinder._gpu import why_driver_is_insufficient as why"
    assert "no NVIDIA driver was found" in machine.value("why(13)", before)
    machine.driver(12040)
    old, fine = machine.value("why(13), why(12)", before)
    assert fine is None and all(fact in old for fact in ("CUDA 13", "CUDA 12.4", "580", "CUPOLA_CUDA=12"))


def test_loading_starts_no_process_lists_no_site_and_imports_nothing_slow(machine):
    machine.wheels("13.5")
    code = """
        import sys
        sys.path.insert(0, sys.argv[1])
        events = []
        sys.addaudithook(lambda name, arguments: events.append((name, arguments)))
        from cupola.pathfinder import load_nvidia_dynamic_lib
        events.clear()
        load_nvidia_dynamic_lib("nvrtc")
        print([a for name, a in events if name in ("os.listdir", "os.scandir") and sys.argv[1] in str(a)])
        print({"collections", "dataclasses", "functools", "re", "subprocess", "typing"} & set(sys.modules))
    """
    bare = "import os, sys; os.execv(sys.executable, [sys.executable, '-IS', '-c', *sys.argv[1:]])"
    dedented = code.replace("\n        ", "\n")
    assert machine.run(bare, dedented, machine.site).stdout.split() == ["[]", "set()"]
