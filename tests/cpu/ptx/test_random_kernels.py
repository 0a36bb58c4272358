"""Random programs, written at once as CUDA C++ and as NumPy."""

import numpy as np
import pytest
from corpus import exact
from corpus.runner import run

THREADS = 200
VARIABLES = 4
BUILDS = ("-arch=compute_90", "-G", "-arch=compute_75", "-lineinfo")


def _signed(x):
    return x.view(f"i{x.itemsize}")


def _count(x):
    return x % x.dtype.type(8 * x.itemsize)


def _fma(a, b, c):
    form = exact.SINGLE if a.itemsize == 4 else exact.DOUBLE
    return np.array([exact.fma(*x, form) for x in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)])


# T is the type, and S its signed twin. No operation here has undefined behaviour.
COMMON = {
    "a + b": lambda a, b, c: a + b,
    "a - b": lambda a, b, c: a - b,
    "a * b + c": lambda a, b, c: a * b + c,
    "-a": lambda a, b, c: -a,
    "a < b ? c : a": lambda a, b, c: np.where(a < b, c, a),
}
INTEGER = COMMON | {
    "a & ~b | c": lambda a, b, c: a & ~b | c,
    "a ^ b * 2654435761u": lambda a, b, c: a ^ b * b.dtype.type(2654435761),
    "a << b % (8 * sizeof(T))": lambda a, b, c: a << _count(b),
    "(S)a >> b % (8 * sizeof(T))": lambda a, b, c: _signed(a) >> _signed(_count(b)),
    "a / (b >> 20 | 1)": lambda a, b, c: a // (b >> 20 | 1),
    "a % 1000 + b / 7": lambda a, b, c: a % 1000 + b // 7,
    "(S)a % (S)(b >> 9 | 1)": lambda a, b, c: np.fmod(_signed(a), _signed(b >> 9 | 1)),
    "max((S)a, (S)b)": lambda a, b, c: np.maximum(_signed(a), _signed(b)),
    "(short)a * (unsigned char)b": lambda a, b, c: a.astype("i2").astype("i4") * b.astype("u1"),
    "a << 5 | a >> 8 * sizeof(T) - 5": lambda a, b, c: a << 5 | a >> 8 * a.itemsize - 5,
    "(T)(float)(a >> 2)": lambda a, b, c: (a >> 2).astype("f4"),
}
FLOAT = COMMON | {
    "a / b": lambda a, b, c: a / b,
    "sqrt(fabs(a))": lambda a, b, c: np.sqrt(np.abs(a)),
    "fma(a, b, c)": _fma,
    "fmin(a, b)": lambda a, b, c: np.array(list(map(exact.minimum, a.tolist(), b.tolist()))),
    "a - floor(b)": lambda a, b, c: a - np.floor(b),
    "rint(a * 8)": lambda a, b, c: np.rint(a * 8),
    "(float)a + (double)b": lambda a, b, c: a.astype("f4").astype("f8") + b,
}
TYPES = {
    "u4": "typedef unsigned T; typedef int S;",
    "u8": "typedef unsigned long long T; typedef long long S;",
    "f4": "typedef float T;",
    "f8": "typedef double T;",
}


def _statements(rng, operations, values, depth):
    """Write statements, and return them with a function that runs them on a mask of threads."""
    texts, actions = [], []
    for _ in range(rng.integers(2, 5) if depth else 8):
        d, *abc = rng.integers(0, VARIABLES, 4)
        kind = rng.choice(["assign", "branch", "loop"], p=[0.6, 0.2, 0.2]) if depth < 2 else "assign"
        if kind == "assign":
            text = rng.choice(list(operations))
            texts.append("{{ T a = v{}, b = v{}, c = v{}; v{} = {}; }}".format(*abc, d, text))

            def action(active, d=d, abc=abc, operation=operations[text]):
                values[d] = np.where(active, operation(*values[abc]).astype(values.dtype), values[d])

        elif kind == "branch":
            (first, run_first), (second, run_second) = (
                _statements(rng, operations, values, depth + 1) for _ in "12"
            )
            texts.append(f"if (v{d} > v{abc[0]}) {{ {first} }} else {{ {second} }}")

            def action(active, d=d, other=abc[0], run_first=run_first, run_second=run_second):
                taken = values[d] > values[other]
                run_first(active & taken)
                run_second(active & ~taken)

        else:
            body, run_body = _statements(rng, operations, values, depth + 1)
            texts.append(f"for (int n = 0; n < i % {d + 2}; n++) {{ {body} if (v{d} < v{abc[0]}) break; }}")

            def action(active, d=d, other=abc[0], run_body=run_body):
                for turn in range(d + 1):
                    active = active & (turn < np.arange(THREADS) % (d + 2))
                    run_body(active)
                    active = active & ~(values[d] < values[other])

        actions.append(action)
    return "\n".join(texts), lambda active: [action(active) for action in actions]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dtype", TYPES)
def test_random_kernel_agrees_with_numpy(dtype, seed):
    rng = np.random.default_rng([seed, *dtype.encode()])
    values = (
        np.frombuffer(rng.bytes(VARIABLES * THREADS * int(dtype[1])), dtype).reshape(VARIABLES, -1).copy()
    )
    if dtype[0] == "f":
        values[:, 50:] = rng.normal(0, 4, (VARIABLES, THREADS - 50))
    body, run_in_numpy = _statements(rng, FLOAT if dtype[0] == "f" else INTEGER, values, 0)
    source = f"""{TYPES[dtype]}
    extern "C" __global__ void k(T *data) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {" ".join(f"T v{n} = data[{n * THREADS} + i];" for n in range(VARIABLES))}
        {body}
        {" ".join(f"data[{n * THREADS} + i] = v{n};" for n in range(VARIABLES))}
    }}"""
    (actual,) = run(
        source, values, grid=2, block=THREADS // 2, options=("-fmad=false", BUILDS[seed % len(BUILDS)])
    )
    with np.errstate(all="ignore"):
        run_in_numpy(np.ones(THREADS, bool))
    np.testing.assert_array_equal(actual, values, source)
