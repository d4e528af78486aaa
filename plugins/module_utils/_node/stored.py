"""Reading and changing what a node has stored about its status."""

from __future__ import annotations

import contextlib
import copy
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import FleetError, explaining_os_errors
from . import latch, machine, state, verdicts
from . import ledger as ledgers
from .status import Burning, NodeStatus, Stored, node_status
from .verdicts import Live

if TYPE_CHECKING:
    from .._records import Card
    from .ledger_types import Ledger


def is_clones(ledger: Ledger, ids: machine.MachineIds, live: Live) -> bool:
    """Return whether the ledger came with a cloned disk. After a new mainboard, the cards are still the same."""
    if not machine.is_another(ledger["machine"], ids):
        return False
    cards = live.cards
    if not live.is_bus_read or any(card["state"] != "ready" for card in cards):  # a failed one may be among them
        return not ledger["failed_at"]
    named = {key for key in ledger["cards"] if verdicts.is_identifier(key.partition("@")[0])}
    return named.isdisjoint(verdicts.identities(cards, ledger["cards"]))


class NodeState:
    """The stored state of the node that has these cards."""

    def __init__(self, root: Path, state_dir: Path, cards: Sequence[Card], is_bus_read: bool = True) -> None:
        self._root, self._cards, self._is_bus_read = root, cards, is_bus_read
        self.state_dir, self.ids = state_dir, machine.machine_ids(root)
        self.runs = state_dir / "service/runs.json"

    def files(self) -> tuple[Path, ...]:
        return ledgers.path(self.state_dir), self.runs, self.state_dir / "provision/run.json"

    def live(self, ledger: Ledger | None, is_burning: bool = False) -> Live:
        listed, bus = {card["pci"]["address"] for card in self._cards}, self._root / "sys/bus/pci/devices"
        unlisted = {verdicts.address_of(entry) for entry in (ledger["cards"] if ledger else {}).values()} - listed
        excluded = {address for address in unlisted if os.path.exists(bus / str(address) / "vendor")}
        return Live(self._cards, self._is_bus_read, excluded, machine.boot_id(self._root), is_burning)

    def is_burning(self) -> bool:
        try:
            return state.is_locked(ledgers.burn_lock(self.state_dir))
        except OSError:  # this user may not open it
            return False

    def has_clones_ledger(self) -> bool:
        with contextlib.suppress(FleetError):
            ledger = ledgers.load(self.state_dir)
            return bool(ledger and is_clones(ledger, self.ids, Live(self._cards, self._is_bus_read)))
        return False

    def _ledger(self) -> tuple[Ledger | None, str | None]:
        """Return this machine's ledger, or the reason why it is lost."""
        try:
            ledger = ledgers.load(self.state_dir)
        except state.Damaged:
            return None, f"{ledgers.path(self.state_dir)} was damaged."
        if ledger is None:
            return None, f"{ledgers.path(self.state_dir)} was deleted." if self._has_jobs() else None
        return None if is_clones(ledger, self.ids, Live(self._cards, self._is_bus_read)) else ledger, None

    def _has_jobs(self) -> bool:
        """Return whether a job has ended that a ledger should know. Jobs of schema 1 had no ledger."""
        with contextlib.suppress(OSError, FleetError):
            results = (state.load(path, newest=2) for path in self.state_dir.glob("burnin/jobs/*/result.json"))
            return any(result and result["schema"] > 1 for result in results)
        return False

    def read(self) -> Stored:
        stored = Stored()
        try:
            stored = Stored(*self._ledger())
            stored = stored._replace(provisioning_since=self._provisioning_since())
            burning, has_drained = self.read_runs()
        except (FleetError, OSError) as error:
            return stored._replace(unreadable=str(error))
        return stored._replace(burning=burning, has_drained=has_drained)

    def _provisioning_since(self) -> int | None:
        path = self.files()[2]
        run = state.load(path)
        if not run or not run.get("is_closed") or machine.is_another(run.get("machine"), self.ids):
            return None
        return int(run.get("closed_at") or path.stat().st_mtime)

    def read_runs(self) -> tuple[dict[str, Burning], bool]:
        try:
            runs = state.load(self.runs)
            if not runs or machine.is_another(runs["machine"], self.ids):
                return {}, False
            return {job_id: Burning(*each) for job_id, each in runs["burning"].items()}, bool(runs["has_drained"])
        except (state.Damaged, AttributeError, KeyError, TypeError):
            return {}, True  # these reasons end by themselves, so none is lost for good

    def save_runs(self, burning: Mapping[str, Burning], has_drained: bool) -> None:
        if burning or has_drained:
            state.save(self.runs, {"machine": self.ids, "burning": burning, "has_drained": has_drained}, mode=0o644)
        else:
            self.runs.unlink(missing_ok=True)

    def status(self, stored: Stored | None = None) -> NodeStatus:
        stored = stored or self.read()
        is_burning = bool(stored.ledger and stored.ledger["pending"]) and self.is_burning()
        return node_status(self.live(stored.ledger, is_burning), stored, time.time())

    def latch(self) -> NodeStatus:
        """Store a failure that is visible now, if this user may and no burn is running. Returns the status."""
        stored = self.read()
        if stored.ledger and not stored.ledger["pending"]:
            seen = copy.deepcopy(stored.ledger)
            latch.observe(seen, self.live(seen), time.time())
            if seen != stored.ledger:
                with contextlib.suppress(FleetError):
                    self.change(lambda ledger: latch.observe(ledger, self.live(ledger), time.time()), patience_s=0.2)
                stored = self.read()
        return self.status(stored)

    def change(self, edit: Callable[[Ledger], None], patience_s: float = 3) -> bool:
        """Edit the ledger under the burn lock. Returns whether it changed."""
        with explaining_os_errors("Run as root."):
            ledgers.path(self.state_dir).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        lock = state.take_lock(ledgers.burn_lock(self.state_dir), patience_s)
        if lock is None:
            raise FleetError("A job is burning on this node. Run again when it has ended.")
        try:
            ledger = self.open_ledger()
            before = copy.deepcopy(ledger)
            edit(ledger)
            return self.store(ledger, before)
        finally:
            os.close(lock)

    def open_ledger(self) -> Ledger:
        """Return the ledger for a caller that holds the burn lock. A clone's or a damaged one is set aside first."""
        ledger, lost = self._ledger()
        if ledger is None:
            ledger = ledgers.new(self.ids)
            if lost:
                latch.note_loss(ledger, lost)
            self._set_aside(["verdicts.json"] if lost else ["jobs", "verdicts.json"])
        ledger["machine"] = self.ids or ledger["machine"]
        return ledger

    def _set_aside(self, names: Sequence[str]) -> None:
        folder = ledgers.path(self.state_dir).parent
        if ledgers.path(self.state_dir).exists():
            with explaining_os_errors("Run as root."):
                target = folder / "set-aside" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
                target.mkdir(mode=0o750, parents=True)
                for name in (name for name in names if (folder / name).exists()):
                    (folder / name).rename(target / name)

    def store(self, ledger: Ledger, before: Ledger | None) -> bool:
        """Write a ledger that has changed, for a caller that holds the burn lock."""
        has_changed = ledgers.advance(ledger, before, time.time())
        if has_changed or not ledgers.path(self.state_dir).exists():
            ledgers.save(self.state_dir, ledger)
        return has_changed
