"""The overrides, against what the headers themselves show or say."""

import random

import pytest

from cupola.bindings._library import library as library_named

from . import evidence
from .calls import Argument
from .entries import table_of
from .header import declarations
from .values import Samples

# The references that may be None although their header does not say so.
ANSWERED = {
    "ctxCreateParams": "CUDA 13's header allows NULL, for the same symbol",
    "pStream": "EGL takes NULL for the default stream",
}


def objections(check, library, line, header):
    table = table_of(library, line)
    functions = (d for d in declarations(library, line) if d["kind"] == "function" and d["name"] in table)
    return [
        (d["name"], found)
        for d in functions
        for found in check(table[d["name"]], header.functions[d["symbol"]])
    ]


def test_no_argument_rule_goes_against_the_header(library, line, header_of):
    assert objections(evidence.against_arguments, library, line, header_of(library, line)) == []


def test_none_is_taken_only_where_the_header_allows_null(library, line, header_of):
    found = objections(evidence.takes_none_unasked, library, line, header_of(library, line))
    assert [(function, name) for function, name in found if name not in ANSWERED] == []


@pytest.mark.parametrize(
    ("function", "argument", "fault", "objection"),
    [
        ("cuArrayCreate", "pAllocateArray", {"mode": "out"}, "is const"),
        ("cuMemSetAccess", "desc", {"mode": "ref", "link": -1}, "is not linked to"),
        ("cuDeviceGetName", "name", {"link": -1}, "is not linked to len"),
        ("cuStreamBatchMemOp", "paramArray", {"link": 3}, "flags, which is not a count"),
    ],
)
def test_a_planted_rule_is_objected_to(header_of, function, argument, fault, objection):
    entry = table_of("driver", 13)[function]
    rows = [Argument(*row)._replace(**fault) if row[0] == argument else row for row in entry[6]]
    [(name, text)] = evidence.against_arguments(
        (*entry[:6], rows, *entry[7:]), header_of("driver", 13).functions[entry[1]]
    )
    assert name == argument
    assert objection in text


def untyped(library, line, header):
    """The attributes and options that lack a type, or have another than the one that the header states."""
    table, samples = table_of(library, line), Samples(library_named(library), random.Random())
    for declaration in declarations(library, line):
        members = next((enum for enum in header.enums if enum.keys() & declaration.get("members", {})), {})
        types = table.get(f"{declaration['name']}.values", ("values", {}))[1]
        for member, (number, comment) in members.items():
            if evidence.is_placeholder(member):
                continue
            stated = evidence.stated_type(comment, header)
            if number in types and stated:
                given = samples.assumed(types[number])
                if stated != (
                    given.kind.replace("pointer", "int").replace("bool", "int"),
                    given.size,
                    given.signed,
                ):
                    yield f"{member} is not of the type {stated}"
            elif number not in types and (stated or types):
                yield f"{member} has no type"


def test_every_attribute_and_option_has_the_type_that_the_header_states(library, line, header_of):
    assert list(untyped(library, line, header_of(library, line))) == []


@pytest.mark.parametrize(
    ("enum", "number", "spec", "message"),
    [
        ("CUjit_option", 2, ("int", 4, False), "CU_JIT_WALL_TIME is not of the type ('float', 4, False)"),
        (
            "CUmemPool_attribute",
            4,
            ("int", 4, True),
            "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD is not of the type ('int', 8, False)",
        ),
        ("CUpointer_attribute", 1, None, "CU_POINTER_ATTRIBUTE_CONTEXT has no type"),
    ],
)
def test_a_planted_type_of_value_is_found(header_of, monkeypatch, enum, number, spec, message):
    types = table_of("driver", 13)[f"{enum}.values"][1]
    monkeypatch.setitem(types, number, spec) if spec else monkeypatch.delitem(types, number)
    assert message in untyped("driver", 13, header_of("driver", 13))
