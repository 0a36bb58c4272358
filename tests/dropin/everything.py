"""Writes a Cython client that uses every declaration of the model. Of an enum or a struct it takes the last member."""

from generator import model

LIBRARIES = list(model.read_sources(model.MODEL)["libraries"])


def source(line):
    """The source, and for each library the numbers that the function of its name should return."""
    rows = [f"cimport cuda.bindings.cy{library} as cy{library}" for library in LIBRARIES]
    rows += ["cdef void *keep"]
    expected = {}
    for library in LIBRARIES:
        declarations = model.read_declarations(model.MODEL, library)
        newest = line if any(line in d["lines"] for d in declarations) else 13
        numbers, functions = {}, []
        for d in (d for d in declarations if newest in d["lines"]):
            name = f"cy{library}.{d['name']}"
            if d["kind"] == "function" and d["name"] != "cufileop_status_error":
                functions.append(name)
            elif d["kind"] == "constant":
                numbers[name] = d["value"]
            elif d["kind"] == "enum":
                *_, (member, value) = d["members"].items()
                numbers[f"{name}.{member}"] = value
            elif d["kind"] == "struct":
                name = f"cy{library}.{d['name'].replace('.', '__')}"
                numbers[f"sizeof({name})"] = d["size"]
                field, _, offset = d["fields"][-1]
                numbers[f"&(<{name} *>NULL).{field}"] = offset
        rows += [f"def {library}():", "    global keep", f"    cdef long long[{len(numbers)}] n"]
        rows += [f"    keep = <void *>{name}" for name in functions]
        rows += [f"    n[{i}] = <long long>{expression}" for i, expression in enumerate(numbers)]
        rows.append("    return n")
        expected[library] = {key: (value + 2**63) % 2**64 - 2**63 for key, value in numbers.items()}
    return "\n".join(rows), expected
