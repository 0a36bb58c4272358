import math
from statistics import NormalDist

import numpy as np

from .case import Subject, zeros
from .exact import same_floats

kernels = Subject(__file__)
case = kernels.case


def _close(actual, expected, tolerance):
    for row, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_allclose(
            got, np.asarray(wanted).astype(got.dtype), *tolerance, err_msg=f"row {row}"
        )


def _anywhere(rng):
    special = [0, -0.0, 1, -1, 0.5, 2, np.inf, -np.inf, np.nan, 1e-30, 1e5, -3e9, 1e22, 1e38, 80, -80]
    x = np.concatenate([special, rng.uniform(-1, 1, 120), rng.uniform(-30, 30, 120)])
    return np.array([x, np.where(np.arange(256) % 2, rng.uniform(-5, 5, 256), rng.integers(-4, 5, 256))])


def _elementary(x, y):
    circular = np.sin(x), np.cos(x), np.tan(x), np.arcsin(x), np.arccos(x), np.arctan(x), np.arctan2(x, y)
    growth = np.exp(x), np.exp2(x), np.expm1(x), np.log(x), np.log2(x), np.log10(x), np.log1p(x)
    hyperbolic = np.sinh(x), np.cosh(x), np.tanh(x), np.arcsinh(x), np.arccosh(x), np.arctanh(x)
    return [*circular, *growth, *hyperbolic, np.power(x, y), np.cbrt(x), np.hypot(x, y), 1 / np.sqrt(x)]


def _special(x):
    normal = NormalDist()
    functions = math.erf, math.erfc, math.gamma, math.lgamma, normal.cdf, lambda p: normal.inv_cdf(p / 8)
    # Bessel's integral, for which the midpoint rule converges at once.
    j0 = np.cos(x[:, None] * np.sin((np.arange(64) + 0.5) * np.pi / 64)).mean(axis=1)
    return [*(list(map(function, x.tolist())) for function in functions), np.sin(np.pi * x), np.i0(x), j0]


def _precision(name, dtype, elementary_tolerance, special_tolerance):
    def elementary(before, after):
        _close(after[1], _elementary(*before[0].astype("f8")), elementary_tolerance)

    def special(before, after):
        _close(after[1], _special(before[0].astype("f8")), special_tolerance)

    def exact(before, after):
        x, y = before[0]
        remainder = list(map(math.remainder, x.tolist(), y.tolist()))
        nearest = np.copysign(np.floor(np.abs(x.astype("f8")) + 0.5), x)
        scaled = np.ldexp(x, np.arange(256) % 41 - 20)
        expected = [np.fmod(x, y), remainder, nearest, np.nextafter(x, y), scaled, *np.frexp(x)]
        same_floats(after[1], [*expected, np.maximum(x - y, 0)])

    def scattered(rng):
        return np.ldexp(rng.uniform(-1, 1, (2, 256)), rng.integers(-20, 30, (2, 256)))

    for check, draw, rows, tolerance in (
        (elementary, _anywhere, 24, elementary_tolerance),
        (special, lambda r: r.uniform(0.01, 7.9, 256), 9, special_tolerance),
        (exact, scattered, 8, None),
    ):
        check.__name__ = f"{name}_{check.__name__}"

        def make(rng, draw=draw, rows=rows):
            return [draw(rng).astype(dtype), zeros((rows, 256), dtype)]

        case(2, 128, make, tolerance=tolerance)(check)


_precision("single", "f4", (1e-6, 1e-44), (3e-6, 1e-6))
_precision("double", "f8", (2e-15, 0), (1e-14, 1e-14))

FAST = (4e-6, 2e-6)


@case(
    2,
    128,
    lambda r: [r.uniform(0.01, 3, 256).astype("f4"), zeros((9, 256), "f4")],
    options=("--use_fast_math",),
    tolerance=(1e-3, 2e-6),  # tanh.approx has 11 bits
)
def fast_intrinsics(before, after):
    x = before[0].astype("f8")
    _close(after[1][:7], [np.sin(x), np.cos(x), np.exp(x), np.log(x), x**1.5, 3 / x, np.sqrt(x)], FAST)
    _close(after[1][7:], [np.tanh(x), 1 / x], (1e-3, 0))


@case(8, 32, lambda r: [r.normal(0, 2, (8, 32)).astype("f4")], tolerance=FAST)
def softmax(before, after):
    weights = np.exp(before[0].astype("f8"))
    _close(after[0], weights / weights.sum(axis=1, keepdims=True), FAST)
