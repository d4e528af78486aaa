"""The builtin engine's four loads. Each run checks its own results, and `plant` proves that the check can fail."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from . import answers
from .cublas import Cublas
from .driver import Card

_LAUNCH_S = 0.05  # long enough to hide the launch, and too short for a display's watchdog
_MOST_ROUNDS, _MOST_PRODUCTS = 1 << 20, 256
_BLOCK_BYTES, _ALL_ONES = 1 << 30, (1 << 64) - 1


class Run(NamedTuple):
    wrong: int
    amount: float  # of operations or bytes, in billions
    seconds: float


class Load(Protocol):
    def run(self) -> Run:
        """Do one short piece of work."""

    def plant(self) -> int:
        """Plant one wrong word, and return the number of wrong results that the load then finds."""


@contextmanager
def _wrong_word(card: Card, address: int) -> Iterator[None]:
    word = card.read(address, 4)
    card.write(address, word[:3] + bytes([word[3] ^ 0x40]))
    yield
    card.write(address, word)


class Arithmetic:
    def __init__(self, card: Card, precision: str) -> None:
        table = answers.pairs(precision)
        self._card, self._kernel, self._rounds = card, f"arithmetic_{precision}", 1
        self._pairs = card.write(card.allocate(len(table)), table)
        self._last_word = self._pairs + len(table) - 4
        self._constant = (ctypes.c_float if precision == "fp32" else ctypes.c_double)(answers.CONSTANT)

    def run(self) -> Run:
        right, seconds = self._card.count(self._kernel, self._pairs, self._constant, ctypes.c_uint(self._rounds))
        results = self._card.threads * self._rounds * answers.CHAINS
        if seconds < _LAUNCH_S / 2:
            self._rounds = min(_MOST_ROUNDS, 2 * self._rounds)
        return Run(abs(results - right), results * answers.STEPS * 2 / 1e9, seconds)

    def plant(self) -> int:
        with _wrong_word(self._card, self._last_word):
            return self.run().wrong


class Memory:
    """Each run checks what the one before wrote, so the words must also last through the other loads."""

    def __init__(self, card: Card, size: int) -> None:
        sizes = [min(_BLOCK_BYTES, size - start) // 8 for start in range(0, size - 7, _BLOCK_BYTES)]
        self._card, self._pass = card, 0
        self._blocks = [(card.allocate(8 * words), words) for words in sizes]
        self._fill()

    def _arguments(self) -> list[tuple[int, int, int, int]]:
        # Each pattern is followed by its inverse, so that every bit is both 0 and 1.
        seed, flip = (self._pass // 2) << 40, _ALL_ONES * (self._pass % 2)
        return [
            (address, words, (seed + (n << 27)) & _ALL_ONES, flip) for n, (address, words) in enumerate(self._blocks)
        ]

    def _fill(self) -> None:
        for arguments in self._arguments():
            self._card.launch("fill", *arguments)

    def _verify(self) -> Run:
        counts = [self._card.count("verify", *arguments) for arguments in self._arguments()]
        words = sum(words for _address, words in self._blocks)
        return Run(abs(words - sum(right for right, _s in counts)), 8 * words / 1e9, sum(s for _right, s in counts))

    def run(self) -> Run:
        result = self._verify()
        self._pass += 1
        self._fill()
        return result

    def plant(self) -> int:
        address, words = self._blocks[-1]
        with _wrong_word(self._card, address + 8 * words - 4):
            return self._verify().wrong


class Transfer:
    def __init__(self, card: Card, size: int) -> None:
        self._card, self._data = card, os.urandom(size)
        self._host, self._device = card.allocate_on_host(size), card.allocate(size)
        ctypes.memmove(self._host, self._data, size)

    def _send(self) -> float:
        self._card.call("cuMemsetD32_v2", self._device, 0, len(self._data) // 4)
        return self._card.timed(lambda: self._card.call("cuMemcpyHtoD_v2", self._device, self._host, len(self._data)))

    def _differs(self) -> int:
        return int(self._card.read(self._device, len(self._data)) != self._data)

    def run(self) -> Run:
        seconds = self._send()
        return Run(self._differs(), len(self._data) / 1e9, seconds)

    def plant(self) -> int:
        self._send()
        with _wrong_word(self._card, self._device):
            return self._differs()


class Gemm:
    def __init__(self, card: Card, cublas: Cublas, size: int) -> None:
        self._card, self._cublas, self._size, self._products = card, cublas, size, 1
        known = answers.matrices(size)
        self._left, self._right, self._product = (card.allocate(width * size * size) for width in (2, 2, 4))
        for address, columns in ((self._left, known.left), (self._right, known.right)):
            for start in range(0, 2 * size * size, len(columns)):
                card.write(address + start, columns)
        self._expected = card.write(card.allocate(len(known.product)), known.product)
        self._period = len(known.product) // 4

    def _wrong(self) -> int:
        values = self._size**2
        return abs(values - self._card.count("compare", self._product, values, self._expected, self._period)[0])

    def run(self) -> Run:
        wrong, seconds, products = 0, 0.0, self._products
        for _product in range(products):
            self._card.call("cuMemsetD32_v2", self._product, 0xFFFFFFFF, self._size**2)  # not a number
            seconds += self._card.timed(
                lambda: self._cublas.multiply(self._size, self._left, self._right, self._product)
            )
            wrong += self._wrong()
        if seconds < _LAUNCH_S / 2:
            self._products = min(_MOST_PRODUCTS, 2 * products)
        return Run(wrong, products * 2 * self._size**3 / 1e9, seconds)

    def plant(self) -> int:
        self.run()
        with _wrong_word(self._card, self._product):
            return self._wrong()
