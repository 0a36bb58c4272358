"""Table entries, and ways to plant faults in them."""

import functools

from generator import model, tables


@functools.cache
def whole_table(library):
    return tables.build(model.MODEL, library)


@functools.cache
def table_of(library, line):
    table = whole_table(library)
    return {name: entry[1].get(line) if entry[0] == "lines" else entry for name, entry in table.items()}


def changed(entry, index, value):
    return (*entry[:index], value, *entry[index + 1 :])


def with_argument(entry, position, index, value):
    return changed(entry, 6, changed(entry[6], position, changed(entry[6][position], index, value)))
