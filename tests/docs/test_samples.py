"""Every Python block of the README and the manual runs, and gives the output that is shown."""

import contextlib
import ctypes.util
import gc
import importlib.util
import re

import pytest
from docs.pages import PAGES
from support import ROOT

from docs import pages

MARKS = {
    "gpu": pytest.mark.gpu,
    "cpu_device": pytest.mark.cpu_device,
    "no_driver": pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="there is a driver"),
}
STAND_ALONE = {"README.md", "index.md", "tutorial.md", "testing.md"}  # the rest go on from index.md's block


def cases():
    """A page is a test for each set of needs that it has, so that what cannot run here shows as a skip."""
    for page in PAGES:
        for needs in sorted({sample.needs for sample in pages.read(page) if sample.is_run}, key=sorted):
            marks = [MARKS[name] for name in needs & MARKS.keys()]
            yield pytest.param(page, needs, id="-".join([page.stem, *sorted(needs)]), marks=marks)


@pytest.mark.parametrize(("page", "needs"), list(cases()))
def test_the_samples_run(page, needs, tmp_path, monkeypatch):
    if missing := [name for name in needs - MARKS.keys() if not importlib.util.find_spec(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    opening = [] if page.name in STAND_ALONE else pages.read(ROOT / "docs" / "index.md")
    with contextlib.ExitStack() as cleanup:
        namespace = {"__name__": "__main__", "cleanup": cleanup}
        for sample in *opening, *pages.read(page):
            if sample.needs == needs or (sample.needs < needs and sample.process is None):
                pages.run(sample, namespace)
    namespace.clear()
    gc.collect()  # so that a failure to release is this test's


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_python_block_is_overlooked(page):
    text = page.read_text()
    starts = [text.count("\n", 0, each.start()) + 2 for each in re.finditer(r"(?im)^[ >]*[`~]{3,} *py", text)]
    assert set(starts) <= {sample.line for sample in pages.read(page) if sample.is_run}


def run_page(tmp_path, text):
    (page := tmp_path / "page.md").write_text(text)
    namespace = {}
    for sample in pages.read(page):
        pages.run(sample, namespace)
    return namespace


def test_hidden_and_shown_blocks_share_their_names(tmp_path):
    text = "<!-- python\na = 2\n-->\n\n- item\n\n  ```python\n  b = a + 1\n  print(b)  # 3\n  ```\n"
    assert run_page(tmp_path, text)["b"] == 3


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("```python\nprint(1 + 1)  # 3\n```\n", AssertionError),
        ("```python\n1 / 0\n```\n", ZeroDivisionError),
        ("```python\npass\n```\n\n```text\nKeyError: ...\n```\n", AssertionError),
        ("```python\n1 / 0\n```\n\n```text\nKeyError: ...\n```\n", ZeroDivisionError),
        ("```python\n1 / 0\n```\n\n```text\nZeroDivisionError: other words\n```\n", AssertionError),
        ("<!-- process -->\n```python\n1 / 0\n```\n", AssertionError),
        ("<!-- need: gpu -->\n```python\npass\n```\n", ValueError),
    ],
)
def test_a_wrong_sample_fails(tmp_path, text, kind):
    with pytest.raises(kind):
        run_page(tmp_path, text)
