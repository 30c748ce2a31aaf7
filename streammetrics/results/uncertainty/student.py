"""Student's t distribution, which neither NumPy nor the standard library has."""

import math
from functools import lru_cache

_NORMAL_FROM = 1e6  # degrees of freedom
_TINY = 1e-300


def p_value(t: float, degrees: float) -> float:
    """The chance of a value further from 0 than `t`, on either side."""
    if degrees >= _NORMAL_FROM:
        return math.erfc(abs(t) / math.sqrt(2))
    if not 0 < t * t < math.inf:
        return float(not t * t)
    a, b = degrees / 2, 0.5
    x, rest = degrees / (degrees + t * t), t * t / (degrees + t * t)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) - log_beta) * math.sqrt(rest)
    if x < (a + 1) / (a + b + 2):
        return front / a / _beta_fraction(a, b, x)
    return 1 - front / b / _beta_fraction(b, a, rest)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction that divides the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 10_000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper or _TINY, 1 / (1 + term * lower or _TINY)
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return value


@lru_cache(maxsize=1024)
def critical(level: float, degrees: float = math.inf) -> float:
    """The `t` for which the span from -t to t has this chance."""
    low, high = 0.0, 1.0
    while p_value(high, degrees) > 1 - level:
        low, high = high, 2 * high
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(middle, degrees) > 1 - level else (low, middle)
    return high
