"""The logistic function in float32 arithmetic that the compiler can vectorise.

Numba calls libm for ``exp`` and ``log``, a cell at a time. These series are accurate to float32's
own precision. Numba's disk cache does not notice edits here: touch ``tiled.py`` after one.
"""

import numpy as np

from pmemb.jit import jit

f4 = np.float32
inline = jit(inline="always", fastmath=True, error_model="numpy")


@inline
def _exp_negative(x: f4) -> f4:
    """exp(-x) for x >= 0: a power of two, built from its bits, times a Taylor series."""
    x = min(x, f4(30))  # beyond this, products would be slow subnormal numbers
    halvings = np.int32(x * f4(1.442695041) + f4(0.5))
    r = f4(halvings) * f4(0.693147181) - x
    series = f4(1 / 24) + r * (f4(1 / 120) + r * f4(1 / 720))
    series = f4(1) + r * (f4(1) + r * (f4(1 / 2) + r * (f4(1 / 6) + r * series)))
    return series * np.int32((127 - halvings) << 23).view(np.float32)


@inline
def sigmoid_and_slope(s: f4) -> tuple[f4, f4]:
    """σ(s) and σ(s)σ(-s)."""
    e = _exp_negative(abs(s))
    larger = f4(1) / (f4(1) + e)
    return (larger if s > 0 else e * larger), e * larger * larger


@inline
def softplus(s: f4) -> f4:
    """log(1 + exp(s)), by log(1 + e) = 2 artanh(e / (2 + e))."""
    e = _exp_negative(abs(s))
    u = e / (f4(2) + e)
    v = u * u
    series = f4(2 / 7) + v * (f4(2 / 9) + v * (f4(2 / 11) + v * f4(2 / 13)))
    return max(s, f4(0)) + u * (f4(2) + v * (f4(2 / 3) + v * (f4(2 / 5) + v * series)))
