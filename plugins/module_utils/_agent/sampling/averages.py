"""Each card's mean utilisation over a window of time."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..._holder.holder_types import SampledCard

_BUCKETS = 60


class Averages:
    """Samples are summed in buckets, so that memory does not depend on the window or the interval."""

    def __init__(self, window_s: float) -> None:
        self._bucket_s = window_s / _BUCKETS
        self._cards: dict[str, _Mean] = {}

    def add_to(self, cards: list[SampledCard], now: float) -> None:
        number = int(now / self._bucket_s)
        self._cards = {card["place"]: self._cards.get(card["place"]) or _Mean() for card in cards}
        for card in cards:
            if card["utilization_percent"] is not None:
                card["average_percent"] = self._cards[card["place"]].add(number, card["utilization_percent"])


class _Mean:
    def __init__(self) -> None:
        self._buckets: deque[list[int]] = deque()  # its number, sum and count
        self._sum = self._count = 0

    def add(self, number: int, value: int) -> float:
        if not self._buckets or self._buckets[-1][0] != number:
            self._buckets.append([number, 0, 0])
        self._buckets[-1][1] += value
        self._buckets[-1][2] += 1
        self._sum, self._count = self._sum + value, self._count + 1
        while self._buckets[0][0] <= number - _BUCKETS:
            _number, total, count = self._buckets.popleft()
            self._sum, self._count = self._sum - total, self._count - count
        return round(self._sum / self._count, 1)
