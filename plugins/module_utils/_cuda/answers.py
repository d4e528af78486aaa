"""Inputs for the kernels, with the answers that the host works out exactly."""

from __future__ import annotations

import random
import struct
from typing import NamedTuple

# As in kernels/burnin.cu.
CHAINS, STEPS, PAIRS = 8, 256, 256
CONSTANT = -1.9453125  # exact in both precisions
FORMATS = {"fp32": ("f", 24), "fp64": ("d", 53)}

_POINT = 256  # binary places of the host's integers. No x is nearer to 0 than 2**-106 without being 0
_PERIOD = 64


def _rounded(value: int, digits: int) -> int:
    """Round to `digits` significant bits, half to even, as IEEE 754 does."""
    spare = max(0, abs(value).bit_length() - digits)
    whole, rest = divmod(value, 1 << spare)
    return (whole + (2 * rest + (whole & 1) > 1 << spare)) << spare


def pairs(precision: str) -> bytes:
    """Return the starting values, then what STEPS fused multiply-adds make of each."""
    (letter, digits), one, chance = FORMATS[precision], 1 << _POINT, random.Random(1)
    starts = [_rounded(chance.randrange(one // 8, one * 3 // 2), digits) for _pair in range(PAIRS)]
    constant, ends = int(CONSTANT * one) << _POINT, starts
    for _step in range(STEPS):
        ends = [_rounded(x * x + constant, digits) >> _POINT for x in ends]
    return struct.pack(f"<{2 * PAIRS}{letter}", *(x / one for x in starts + ends))


class Matrices(NamedTuple):
    """The first columns of each. The later ones repeat them."""

    left: bytes
    right: bytes
    product: bytes


def matrices(size: int) -> Matrices:
    """Build matrices of small integers, whose sums are exact in any order. Each column is the last one, shifted."""
    chance = random.Random(1)
    f, g = ([chance.randint(-15, 15) for _each in range(_PERIOD)] for _matrix in range(2))

    def columns(letter: str, value: list[list[int]]) -> bytes:
        return b"".join(struct.pack(f"<{_PERIOD}{letter}", *column) * (size // _PERIOD) for column in value)

    span = range(_PERIOD)
    sums = [size // _PERIOD * sum(f[(k + shift) % _PERIOD] * g[k] for k in span) for shift in span]
    return Matrices(
        columns("e", [[f[(row + column) % _PERIOD] for row in span] for column in span]),
        columns("e", [[g[(row + column) % _PERIOD] for row in span] for column in span]),
        columns("f", [[sums[(row - column) % _PERIOD] for row in span] for column in span]),
    )
