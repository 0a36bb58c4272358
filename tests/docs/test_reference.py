"""The API reference has every public name, with a docstring. `make docs` checks the links."""

import re

import pytest
from support import ROOT, compiled

from tools.manual import api, links, reference


@pytest.fixture(scope="module")
def pages():
    return reference.pages()


@pytest.fixture(scope="module")
def entries():
    return [entry for module in api.MODULES for entry in api.exported(module)] + api.handed_out()


def has_member(entries, cls, name):
    """In its own section or in that of a base."""
    lines = [
        line
        for entry in entries
        if entry.value in cls.__mro__
        for line in (*entry.fields, *(member.name for member in entry.members))
    ]
    return name in {re.match(r"\w+", line)[0] for line in lines}


def test_every_recorded_name_is_in_the_reference(pages, entries):
    missing, record = [], (ROOT / "tests" / "samples" / "public_api.txt").read_text()
    for name in re.findall(r"^(?!cupola |bindings\.(?!utils|checked))[\w.]+", record, re.MULTILINE):
        module = max((each for each in api.MODULES if f"cupola.{name}".startswith(f"{each}.")), key=len)
        top, _, member = f"cupola.{name}".removeprefix(f"{module}.").partition(".")
        owner = {entry.name: entry.value for entry in api.exported(module)}.get(top)
        if f"{{#{top}}}" not in pages[reference.page_of(module)] or (
            member and not has_member(entries, owner, member)
        ):
            missing.append(name)
    assert missing == []


def test_every_recorded_command_and_flag_is_in_the_reference(pages):
    sections = dict(re.findall(r"## `(.*?)`\n(.*?)\n```\n", pages[reference.COMMANDS], re.DOTALL))
    record = (ROOT / "tests" / "samples" / "public_api.txt").read_text()
    found = re.findall(r"^(cupola(?: [a-z]+)+)(?: (-\S+))?$", record, re.MULTILINE)
    assert found and [each for each in found if each[1] not in sections[each[0]]] == []


def test_everything_in_the_reference_has_a_docstring(entries):
    bare = [entry.name for entry in entries if not entry.doc]
    bare += [f"{entry.name}.{each.name}" for entry in entries for each in entry.members if not each.doc]
    assert bare == []


def test_what_real_objects_hand_out_is_in_the_reference(entries, device, stream):
    kernel = compiled("__global__ void f(int) {}").get_kernel("f")
    pool, known = device.memory_resource, {entry.value for entry in entries}
    results = [
        *(device.properties, device.compute_capability, device.context, device.resources),
        *(kernel.attributes, kernel.occupancy, kernel.occupancy.max_potential_block_size(0, 0)),
        *(kernel.signature, kernel.signature.parameters[0], kernel.arguments_info[0]),
        *(pool.attributes, pool.peer_accessible_by),
    ]
    assert [each for each in results if type(each) not in known] == []
    assert has_member(entries, type(device.properties), "multiprocessor_count")
    assert has_member(entries, type(kernel.attributes), "num_regs")


def test_the_engines_methods_have_their_parameters(pages, entries):
    assert "allocate(size, *, stream)" in pages["api/core.md"]
    methods = [(entry, each) for entry in entries for each in entry.members]
    assert [m.name for e, m in methods if callable(getattr(e.value, m.name)) and "(" not in m.form] == []


def test_a_link_out_of_the_manual_leads_to_a_page_only_if_the_file_exists(tmp_path):
    text = "[a](../examples) [b](../gone.py)\n<!-- python\nhidden\n-->\n```text\n<!-- shown -->\n```\n"
    for path, content in {"docs/page.md": text, "examples/a.py": "'```'"}.items():
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(content)
    expected = "[a](source/examples.md) [b](source/gone.py.md)\n```text\n<!-- shown -->\n```\n"
    assert links.turned_inward(links.without_comments(text)) == expected
    assert links.pages(tmp_path) == {
        "source/examples.md": "# `examples/`\n\n- [`a.py`](examples/a.py.md)\n",
        "source/examples/a.py.md": "# `examples/a.py`\n\n````py\n'```'\n````\n",
    }
