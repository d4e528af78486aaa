"""Checking what a burn-in is asked to do, before anything starts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from .._errors import FleetError
from .._options import device_names, memory, seconds, within
from .options import DEFAULT_THRESHOLDS
from .presets import PRESETS

Record = dict[str, Any]

_MOST_STEPS = 20
# What makes two requests the same burn.
_STEP_LOAD = ("engine", "duration", "memory", "precision", "level")
_CARDS = ("devices", "include_devices", "exclude_devices", "expected_cards")
_THRESHOLD_RANGES = {
    **dict.fromkeys(("slow_percent", "decay_percent", "bandwidth_percent", "hotter_c"), (1, 100)),
    **dict.fromkeys(("min_gflops", "min_host_gbps", "min_busbw_gbps"), (0, 10**9)),
}


def job_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", value):
        raise FleetError(
            f"job_id is {value!r}. Use up to 63 letters, digits, '.', '_' and '-', and start with a letter or digit."
        )
    return value


def thresholds(given: Mapping[str, Any]) -> Record:
    return {
        name: seconds(value, "thresholds.min_duration")
        if name == "min_duration"
        else within(f"thresholds.{name}", value, *_THRESHOLD_RANGES[name])
        for name, value in given.items()
        if value is not None
    }


def from_options(options: Mapping[str, Any]) -> Record:
    check_receiver(options["api_server_url"], options["api_token"])
    steps = _steps(options)
    main = max(steps, key=lambda step: step["duration"])
    return {
        **{name: main[name] for name in _STEP_LOAD},
        "preset": options["preset"],
        "steps": steps,
        "devices": device_names(options["devices"]),
        "include_devices": sorted(options["include_devices"]),
        "exclude_devices": sorted(options["exclude_devices"]),
        "expected_cards": within("expected_cards", options["expected_cards"], 1, 1024),
        "count_is_minimum": bool(options.get("_count_is_minimum")),
        "expected_rdma_ports": within("expected_rdma_ports", options["expected_rdma_ports"], 0, 1024),
        "grace": seconds(options["grace"], "grace"),
        "max_temperature": within("max_temperature", options["max_temperature"], 30, 110),
        "sample_interval": within("sample_interval", options["sample_interval"], 0.1, 60),
        "thresholds": {**DEFAULT_THRESHOLDS, **thresholds(options["thresholds"])},
    }


def _steps(options: Mapping[str, Any]) -> list[Record]:
    if options["sequence"] and (options["preset"] or options["engine"] != "auto" or options["tool_path"]):
        raise FleetError("sequence names its own engines and their tool_path. Leave out preset, engine and tool_path.")
    if len(options["sequence"] or ()) > _MOST_STEPS:
        raise FleetError(f"sequence has {len(options['sequence'])} steps. Give at most {_MOST_STEPS}.")
    given = {name: options[name] for name in (*_STEP_LOAD, "tool_path") if options[name] is not None}
    steps = []
    for step in options["sequence"] or PRESETS.get(options["preset"], [{"main": True}]):
        own = {name: value for name, value in step.items() if value is not None}
        merged = {"duration": "10m", **own, **given} if own.get("main") else {"duration": "10m", **given, **own}
        steps.append(
            {
                "engine": merged["engine"],
                "tool_path": (merged if own.get("main") else own).get("tool_path"),
                "duration": seconds(merged["duration"], "duration"),
                "memory": memory(merged["memory"]),
                "precision": merged["precision"],
                "level": within("level", merged.get("level"), 1, 4),
                "optional": own.get("optional", False),
            }
        )
    return steps


def check_receiver(url: str | None, token: str | None) -> None:
    """Neither is repeated in a message, as both may hold a secret."""
    try:
        parts = urlsplit(url or "http://none")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[^!-~]|[@?#]", url or ""):
        raise FleetError(
            "api_server_url is not a plain URL. Write it as https://HOST:PORT/PATH, and give a secret in api_token."
        )
    if re.search(r"[^!-~]", (token or "").strip()):
        raise FleetError("api_token holds a space or a character outside ASCII. Give the bare token.")


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """The settings that make these two different burns."""
    if len(one["steps"]) != len(other["steps"]):
        return ["sequence"]
    in_steps = [name for name in _STEP_LOAD if any(a[name] != b[name] for a, b in zip(one["steps"], other["steps"]))]
    return in_steps + [name for name in _CARDS if one[name] != other[name]]
