"""One vendor's sampling process, as the agent sees it: kept alive, and believed only while it is recent."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from collections.abc import Collection, Mapping
from typing import Any

from ..._node.holds import set_apart
from ..._node.verdicts import place
from .averages import Averages
from .process import CALM, DETAILS, WATCHFUL, Process

Card = dict[str, Any]

_RETRY_S, _START_S = 5.0, 90.0
_MOST_STUCK = 3  # processes that no signal ends, each of which holds memory
_IDENTITY = ("index", "uuid", "serial", "product", "memory_total_mib", "minor", "ascend")
_MOVING = dict.fromkeys(
    "memory_used_mib memory_free_mib utilization_percent temperature_c memory_temperature_c power_w sm_clock_mhz "
    "fan_percent fan_rpm throttle_reasons processes average_percent own_load".split()
)


class Source:
    def __init__(self, vendor: str, request: Mapping[str, Any], average_window: float) -> None:
        self.vendor, self._request = vendor, {**request, "vendor": vendor}
        self._process: Process | None = None
        self._dying: list[Process] = []
        self._unfinished, self._is_watchful = b"", False
        self._next_start = self._give_up = self._fresh_until = 0.0
        self._details: list[Card] = []
        self._cards: list[Card] = []
        self._averages = Averages(average_window)
        self._problems: list[str] = []
        self.driver: Mapping[str, Any] | None = None
        self.sampled: float | None = None  # by the monotonic clock
        self.let_go_for: str | None = None
        self.most_cards = 0

    @property
    def pipe(self) -> int | None:
        return self._process.output if self._process else None

    def problem(self) -> str | None:
        if self.let_go_for or time.monotonic() > self._fresh_until:
            return self.let_go_for or f"the {self.vendor} driver has not answered in time"
        return self._problems[0] if self._problems else None if self.driver else "no driver describes the cards"

    def cards(self) -> list[Card]:
        """Safe from any thread. Old readings are not passed on: a card that was idle then may be full by now."""
        if self.let_go_for or time.monotonic() > self._fresh_until:
            return [_unread(card, self.problem()) for card in self._cards]
        return self._cards

    def tend(self) -> None:
        now = time.monotonic()
        self._dying = [each for each in self._dying if not each.has_ended()]
        for each in self._dying if now > self._next_start - _RETRY_S / 2 else ():
            each.signal(signal.SIGKILL)
        if self._process and (self.let_go_for or now > self._give_up):
            self.end()
        if not (self._process or self.let_go_for) and now >= self._next_start and len(self._dying) < _MOST_STUCK:
            self._process, self._unfinished, self._give_up = Process(self._request), b"", now + _START_S
            self._is_watchful = False

    def want_details(self) -> None:
        self._ask(DETAILS)

    def set_watchful(self, wanted: bool) -> None:
        if wanted != self._is_watchful:
            self._is_watchful = wanted
            self._ask(WATCHFUL if wanted else CALM)

    def _ask(self, word: bytes) -> None:
        if self._process:
            with contextlib.suppress(OSError):
                os.write(self._process.input, word)

    def end(self) -> None:
        """SIGTERM first, as SIGKILL inside NVML has been seen to wedge cards. `tend` follows it up."""
        process, self._process, self._next_start = self._process, None, time.monotonic() + _RETRY_S
        if process:
            process.signal(signal.SIGTERM)
            os.close(process.input)
            os.close(process.output)
            self._dying.append(process)

    def close(self) -> None:
        self.end()
        give_up = time.monotonic() + 1
        while self._dying and time.monotonic() < give_up:
            time.sleep(0.01)
            self._dying = [each for each in self._dying if not each.has_ended()]
        for each in self._dying:
            each.signal(signal.SIGKILL)

    def receive(self, own_processes: Mapping[str, Collection[int]]) -> None:
        chunk = os.read(self.pipe or -1, 1 << 16)
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            self.take(json.loads(line), own_processes)
        if not chunk:
            self.end()
            # Its last word may be that there is no driver, which holds until the next process has looked.
            self._fresh_until = 0 if any(card["readable"] for card in self._cards) else self._next_start + _RETRY_S

    def take(self, message: Mapping[str, Any], own_processes: Mapping[str, Collection[int]]) -> None:
        now = time.monotonic()
        if "devices" in message:
            self._details, self.driver = self._with_identities(message["devices"]), message["driver"]
            self._problems, self.most_cards = message["problems"], max(self.most_cards, len(self._details))
        cards = [
            {**card, **readings, "readable": True, "time": message["time"]} if readings else _unread(card, None)
            for card, readings in zip(self._details, message["readings"])
        ]
        for card in cards if own_processes else ():
            card["own_load"] = set_apart(card, own_processes.get(card["place"], ()))
        self._averages.add_to(cards, now)
        self._cards, self.sampled = cards, now
        self._fresh_until = now + 2 * message["interval"] + 2 * message["timeout"]
        self._give_up = now + message["interval"] + 10 * message["timeout"]

    def _with_identities(self, devices: list[Card]) -> list[Card]:
        """A card that cannot be read keeps the name under which it was known."""
        known, taken = (
            {card["place"]: card for card in self._details},
            {each["index"] for each in devices if each["uuid"]},
        )
        for device in devices:
            device.update(_MOVING, place=place(device), time=None, problem=None)
            before = known.get(device["place"])
            if before and not device["uuid"]:
                device.update({name: before[name] for name in _IDENTITY if before[name] is not None})
                device["index"] = None if device["index"] in taken else device["index"]
        return devices


def _unread(card: Card, problem: str | None) -> Card:
    findings = [finding["message"] for finding in card["findings"]]
    health = "failed" if card["health"] == "failed" else "unknown"
    return {
        **card,
        **_MOVING,
        "readable": False,
        "health": health,
        "problem": problem or "; ".join(findings) or "it did not answer",
    }
