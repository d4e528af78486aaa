"""What an engine's output proves about one card. A pass needs steady work without errors, up to the end."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from .findings import Finding, finding

Record = Mapping[str, Any]

_LEAST_BATCHES = 3
_CLOCK_SLACK_S, _ROUNDING_PERCENT = 2, 0.2  # engines report whole seconds and tenths of a percent
_PAUSE_SLACK_S, _START_SLACK_S = 10, 300
_SHORT_BATCH_S = 10  # a worker finishes two batches before it obeys gpu_burn, which waits 30 s


def rate(work: Record | None) -> float | None:
    return statistics.median(work["gflops"]) if work and work["gflops"] else None


def _cause(seen: Record) -> str:
    """Return what the engine said of its trouble: the complaints that its reader knows, or else its last words."""
    return "; ".join(seen["work"]["complaints"]) or seen.get("last_words") or "it gave no reason"


def judge_work(seen: Record, duration: int, thresholds: Record) -> Iterator[Finding]:
    """`seen` has the `work`, the process's `ending` (finished is exit 0), and by our own clock its `seconds` and the
    `idle_seconds` since its last batch."""
    work = seen["work"]
    said = _cause(seen)
    if work["errors"] or (work["claims"] == "faulty" and not work["died"]):
        yield finding("miscompare", f"{work['errors'] or 'Some'} results were wrong.")
    if not work["batches"]:
        yield finding("no_work", f"The engine finished no work ({seen['ending']}; {said}).")
        return
    if work["died"]:
        yield finding("worker_died", f"The worker died after {work['last_batch_percent']:g}% of the run ({said}).")
        return
    if work.get("went_back"):  # so its times say nothing about the card
        yield finding("clock_stepped", "The engine's progress went backwards: the node's clock was set back.")
        return
    # The median, so that neither the start-up nor a stall widens what is allowed.
    batch_s = statistics.median(work["gaps_percent"] or [work["first_batch_percent"]]) * duration / 100
    yield from _completeness(seen, duration, batch_s)
    start_s = work["first_batch_percent"] * duration / 100
    if duration < thresholds["min_duration"] or work["batches"] < _LEAST_BATCHES:
        yield finding(
            "too_short",
            f"{duration} s and {work['batches']} batches are too little; {thresholds['min_duration']} s and "
            f"{_LEAST_BATCHES} are the least.",
        )
    elif start_s > min(duration / 2, batch_s + _START_SLACK_S):
        yield finding("too_short", f"Its first batch came only after {start_s:.0f} s of {duration} s.")
    third = len(work["gflops"]) // 3
    if third:
        early, late = statistics.median(work["gflops"][:third]), statistics.median(work["gflops"][-third:])
        if late < early * (1 - thresholds["decay_percent"] / 100):
            yield finding("slowing", f"Its rate fell from {early:g} to {late:g} GFLOP/s.")


def judge_checks(seen: Record) -> Iterator[Finding]:
    """For engines that run named tests. Their own findings are not repeated here."""
    work = seen["work"]
    said = _cause(seen)
    if seen["ending"] not in ("finished", "crashed"):
        yield finding("unfinished", f"The tests did not end ({seen['ending']}).")
    elif not (work["findings"] or work["passed"] or work.get("nothing_to_test")):
        yield finding("not_understood", f"Its output holds no result for this card (exit {seen['exit']}; {said}).")
    elif not work["findings"] and seen["ending"] == "crashed" and work["claims"] != "others_faulty":
        yield finding("unfinished", f"The engine reported no fault, but ended with {seen['exit']} ({said}).")


def judge_soak(seen: Record, duration: int) -> Iterator[Finding]:
    """For a load that prints nothing of single cards, so that only our own readings show the work."""
    if seen["ending"] != "finished" or seen["seconds"] < duration - _CLOCK_SLACK_S:
        ending = f"{seen['ending']}; {_cause(seen)}"
        yield finding("unfinished", f"The load ended after {seen['seconds']:.0f} s of {duration} s ({ending}).")
    elif seen["busy_samples"] * 2 <= seen["samples"]:
        yield finding("no_work", f"It was busy in {seen['busy_samples']} of {seen['samples']} readings.")


def _completeness(seen: Record, duration: int, batch_s: float) -> Iterator[Finding]:
    work, ending, per_percent = seen["work"], seen["ending"], duration / 100
    slack_s = _CLOCK_SLACK_S + _ROUNDING_PERCENT * per_percent
    # A worker that obeyed at the end was alive. One that had to be killed gets less benefit of the doubt.
    allowed_s = (1.5 if work["force_killed"] else 3) * batch_s + slack_s
    ended_itself = ending == "finished" and work["claims"] is not None
    watched_until = 100 if ended_itself or ending == "deadline" else work["reached_percent"]
    silent_s, paused_s = (
        (watched_until - work["last_batch_percent"]) * per_percent,
        work["longest_gap_percent"] * per_percent,
    )
    if ended_itself and work["seconds_accepted"] not in (None, duration):
        yield finding("unfinished", f"The engine burned for {work['seconds_accepted']} s, not {duration} s.")
    elif ended_itself and seen["seconds"] < duration - _CLOCK_SLACK_S:
        yield finding(
            "unfinished", f"The engine ended after {seen['seconds']:.0f} s; the node's clock may have been set."
        )
    elif min(silent_s, seen["idle_seconds"] + _CLOCK_SLACK_S) > allowed_s:
        yield finding("hung", f"It did no more work after {work['last_batch_percent']:g}% of the run.")
    elif paused_s > 3 * batch_s + slack_s + _PAUSE_SLACK_S:
        yield finding("hung", f"It did no work for {paused_s:.0f} s, where a batch takes {batch_s:.0f} s.")
    elif not ended_itself or silent_s > allowed_s:
        cause = f"{ending}; {_cause(seen)}" if ending == "crashed" else ending
        yield finding("unfinished", f"The run ended at {work['last_batch_percent']:g}% ({cause}).")
    elif work["force_killed"] and batch_s < _SHORT_BATCH_S:
        yield finding("unfinished", "The worker had to be killed at the end.")
