"""The logistic function in float32 arithmetic that the compiler can vectorise.

Numba calls libm for ``exp`` and ``log``, a cell at a time. These series are accurate to float32's
own precision. Each has a loop of its own, because a processor overlaps only short loops' turns.
With e = exp(-|s|),

    σ(s)σ(-s) = e / (1 + e)²,        log(1 + exp(s)) = max(s, 0) + log(1 + e).

Numba's disk cache does not notice edits here: touch ``tiled.py`` after one.
"""

import numpy as np

from pmemb.jit import jit

f4 = np.float32
inline = jit(inline="always", fastmath=True, error_model="numpy")


@inline
def exp_minus_abs(scores: np.ndarray, out: np.ndarray) -> None:
    """exp(-|s|): a power of two, built from its bits, times a Taylor series."""
    for i in range(len(scores)):
        x = min(abs(scores[i]), f4(30))  # beyond this, products would be slow subnormal numbers
        halvings = np.int32(x * f4(1.442695041) + f4(0.5))
        r = f4(halvings) * f4(0.693147181) - x
        series = f4(1 / 24) + r * (f4(1 / 120) + r * f4(1 / 720))
        series = f4(1) + r * (f4(1) + r * (f4(1 / 2) + r * (f4(1 / 6) + r * series)))
        out[i] = series * np.int32((127 - halvings) << 23).view(np.float32)


@inline
def log1p(e: np.ndarray, out: np.ndarray) -> None:
    """log(1 + e) = 2 artanh(e / (2 + e)), for e from 0 to 1."""
    for i in range(len(e)):
        u = e[i] / (f4(2) + e[i])
        v = u * u
        series = f4(2 / 7) + v * (f4(2 / 9) + v * (f4(2 / 11) + v * f4(2 / 13)))
        out[i] = u * (f4(2) + v * (f4(2 / 3) + v * (f4(2 / 5) + v * series)))


@inline
def sigmoid(s: f4, e: f4) -> f4:
    """σ(s), given e = exp(-|s|)."""
    return (f4(1) if s > 0 else e) / (f4(1) + e)
