"""Starting and stopping a node's hold. `options` are those of idle_holder."""

from __future__ import annotations

import contextlib
import json
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..._errors import FleetError, explaining_os_errors
from ..._facts import gather
from ..._hardware.host import identity
from ..._holder import cards, policy, slurm_hooks
from ..._holder import settings as checks
from ..._holder.holder import Seen, rules_of, sight_of
from ..._node import claims, holds, machine, runtime, state, verdicts
from ..kubernetes import pods
from ..kubernetes.allocated import Allocated
from . import deploy

Options = Mapping[str, Any]
Record = dict[str, Any]

_ANSWER_S, _WORKERS_S, _LONGEST_WAIT_S = 90, 120, 60


def ensure(options: Options, check_mode: bool) -> Record:
    files = holds.Files(Path(options["state_dir"]))
    with explaining_os_errors("Run as root, or choose another state_dir."):
        result = (_start if options["state"] == "started" else _stop)(files, options, check_mode)
    # The mark outlives the hold, until the role has lifted the taint.
    return {**result, "_hostname": identity(Path(options["root"]))["hostname"], "_was_tainted": files.tainted.exists()}


def _start(files: holds.Files, options: Options, check_mode: bool) -> Record:
    settings, facts = checks.from_options(options), _facts(options)
    if settings["devices"] == ["all"] and not any(card["vendor"] in cards.VENDORS for card in facts["devices"]):
        if not facts["complete"]:
            raise FleetError(f"The cards cannot be listed: {facts['problems'][0]['message']}. Check with gpu_facts.")
        return {"changed": False, "hold": None, "cards": [], "msg": "This node has no card that can be held."}
    ids, before = machine.machine_ids(Path(options["root"])), state.load(files.hold)
    if before and machine.is_another(before.get("machine"), ids):
        before = None
    hold = _renewed(before, checks.for_cards(settings, facts["devices"]), ids)
    changed = deploy.ensure_running(options, check_mode) | _hooks(options, check_mode) | (hold != before)
    if not check_mode:
        claims.make_folder(files)
        if options["_taint"]:
            files.tainted.touch()
        state.save(files.hold, hold, mode=0o644)
    now = files.current() if check_mode else _awaited(files, hold, options["wait"])
    found = _report(facts, hold, now if now and now["id"] == hold["id"] else None, Path(options["root"]))
    failed = [] if check_mode else [card for card in found if card["state"] == "failed"]
    replaced = before and before["settings"]["owner"] != settings["owner"] and before["expires"] > time.time()
    return {
        "changed": changed,
        "failed": bool(failed),
        "hold": holds.summary(hold),
        "cards": found,
        "msg": f"{failed[0]['pci_address']} cannot be held: {failed[0]['reason']}. The holder keeps trying."
        if failed
        else f"{sum(card['state'] == 'held' for card in found)} of {len(found)} cards are held "
        f"{holds.described(holds.summary(hold))}.",
        "warnings": [f"This replaces the hold {holds.described(holds.summary(before))}."]
        if before and replaced
        else [],
        "diff": _diff(before, hold),
    }


def _facts(options: Options) -> Record:
    facts = gather(options)
    for card in facts["devices"]:
        card["place"] = verdicts.place(card)
    return facts


def _renewed(before: Record | None, settings: Record, ids: machine.MachineIds) -> Record:
    """Return the hold to store. Running again does not put off the expiry; only another owner or ttl does."""
    expires = math.ceil(time.time() + settings["ttl"])
    if before and before["expires"] > time.time():
        if before["settings"] == settings:
            return before
        if all(before["settings"][name] == settings[name] for name in ("owner", "ttl")):
            expires = before["expires"]
    return {"schema": 1, "id": os.urandom(8).hex(), "settings": settings, "expires": expires, "machine": ids}


def _hooks(options: Options, check_mode: bool) -> bool:
    wanted, state_dir = options["slurm_hooks"], Path(options["state_dir"]).absolute()
    if wanted is None:
        return False
    command = wanted and runtime.ensure(state_dir, options["_runtime"], options["_runtime_archive"], check_mode)[1]
    return slurm_hooks.ensure(Path(options["slurm_dir"]), state_dir, wanted, check_mode) or command


def _until(files: holds.Files, is_reached: Callable[[Record | None], Any], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not is_reached(files.current()):
        if time.monotonic() > give_up:
            return False
        time.sleep(0.1)
    return True


def _states(now: Record | None) -> set[str]:
    return {card["state"] for card in now["cards"].values()} if now else set()


def _awaited(files: holds.Files, hold: Record, wait: bool) -> Record | None:
    if not _until(files, lambda now: now and now["id"] == hold["id"], _ANSWER_S):
        raise FleetError("The hold is stored, but the agent has not taken it up. See `accel-fleet status`.")
    duration, interval = hold["settings"]["idle_duration"], hold["settings"]["check_interval"]
    if wait and duration <= _LONGEST_WAIT_S:
        _until(files, lambda now: not _states(now) & {"waiting", "releasing"}, duration + min(interval, 10) + 15)
        _until(files, lambda now: not _states(now) & {"starting", "releasing"}, _WORKERS_S)
    return files.current()


def _report(facts: Record, hold: Record, now: Record | None, root: Path) -> list[Record]:
    """Where the holder has not spoken, what it would say at first."""
    allocated, found = Allocated(root), []
    allocated.update(facts["devices"], pods.Workloads())
    for card in (card for card in facts["devices"] if cards.is_chosen(card, hold["settings"])):
        own = now["cards"].get(card["place"]) if now else None
        if not (own and own["state"]):
            seen = Seen(card, 0, allocated.by_place.get(card["place"]), facts["service"]["reasons"])
            burning = "the node is being burned in" if facts["burnin"]["running"] else None
            sight = sight_of(seen, hold["settings"], burning, is_taken=False)
            own = policy.step(policy.Standing(), sight, rules_of(hold), time.monotonic())._asdict()
        found.append({**cards.identity(card), "state": own["state"], "reason": own["reason"]})
    return found


def _stop(files: holds.Files, options: Options, check_mode: bool) -> Record:
    changed, before = _hooks(options, check_mode) | files.hold.exists(), None
    with contextlib.suppress(FleetError):  # a damaged one can be stopped too
        before = state.load(files.hold)
    was_held = (files.current() or {"cards": {}})["cards"]
    found = [
        {**card["identity"], "state": "stopped", "reason": "the hold was stopped"}
        for card in was_held.values()
        if card["state"]
    ]
    if not check_mode:
        files.hold.unlink(missing_ok=True)
        claims.wait_until_free(files, ["all"])
    return {"changed": changed, "hold": None, "cards": found, "msg": "No card is held.", "diff": _diff(before, None)}


def _diff(before: Record | None, after: Record | None) -> Record:
    return {
        name: json.dumps({**hold["settings"], "expires": hold["expires"]}, indent=1, sort_keys=True) + "\n"
        if hold
        else ""
        for name, hold in (("before", before), ("after", after))
    }
