"""The distributions that the sampler draws from."""

import math

from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats

# The least share. Products with a likelihood stay clear of subnormal numbers, which are slow.
TINY = 1e-250
_ONE_BY_ONE = 16


@njit(cache=True, nogil=True, error_model="numpy")
def log_gamma(rng: Generator, shape: float) -> float:
    """The log of a Gamma draw, which itself underflows when the shape is small."""
    small = shape < 1.0
    drawn = math.log(rng.standard_gamma(shape + 1.0 if small else shape))
    return drawn - rng.standard_exponential() / shape if small else drawn


@njit(cache=True, nogil=True, error_model="numpy")
def beta(rng: Generator, a: float, b: float) -> float:
    """A Beta draw."""
    return max(1.0 / (1.0 + math.exp(log_gamma(rng, b) - log_gamma(rng, a))), TINY)


@njit(cache=True, nogil=True, error_model="numpy")
def binomial(rng: Generator, n: float, p: float) -> float:
    """A binomial draw, by halving on the median of n uniforms (Devroye 1986, X.4.3)."""
    count = 0.0
    while n > _ONE_BY_ONE and 0.0 < p < 1.0:
        if n * p < _ONE_BY_ONE:
            # Few successes: add up the geometric waits between them.
            rate = -math.log1p(-p)
            while True:
                wait = rng.standard_exponential() / rate
                if wait >= n:
                    return count
                n -= math.floor(wait) + 1.0
                count += 1.0
        half = (n + 1.0) // 2.0
        median = beta(rng, half, n + 1.0 - half)
        if median <= p:
            count, n, p = count + half, n - half, (p - median) / (1.0 - median)
        else:
            n, p = half - 1.0, p / median
    if not 0.0 < p < 1.0:
        return count + n if p >= 1.0 else count
    for _ in range(int(n)):
        count += rng.random() < p
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def poisson(rng: Generator, mean: float) -> float:
    """A Poisson draw, by leaping over arrivals (Devroye 1986, X.3)."""
    count = 0.0
    while _ONE_BY_ONE < mean < 2.0**52:
        leap = mean * 0.875 // 1.0
        arrival = math.exp(log_gamma(rng, leap))
        if arrival > mean:
            return count + binomial(rng, leap - 1.0, mean / arrival)
        count, mean = count + leap, mean - arrival
    if mean >= 2.0**52:
        return mean + math.sqrt(mean) * rng.standard_normal()
    while True:
        mean -= rng.standard_exponential()
        if not mean > 0.0:
            return count
        count += 1.0


@njit(cache=True, nogil=True, error_model="numpy")
def multinomial(rng: Generator, n: float, mass: Floats, out: Floats) -> None:
    """Split n in proportion to `mass`, which is overwritten, into the start of `out`."""
    total = 0.0
    for place in range(len(mass)):
        total += mass[place]
        mass[place], out[place] = total, 0.0
    for place in range(len(mass) - 1, 0, -1):
        if n <= _ONE_BY_ONE:
            for _ in range(int(n)):
                point, found = rng.random() * mass[place], 0
                for before in range(place):
                    found += mass[before] <= point
                out[found] += 1.0
            return
        out[place] = binomial(rng, n, 1.0 - mass[place - 1] / mass[place])
        n -= out[place]
    out[0] = n
