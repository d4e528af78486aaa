"""Adding a vendor's runtime to Docker's file. Pure."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..._errors import FleetError
from .records import Files, Runtime, RuntimeService


def files(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    text = service["text"] or ""
    try:
        before = json.loads(text if text.strip() else "{}")
        after = {**before, "runtimes": dict(before.get("runtimes") or {})}
        for runtime in runtimes:
            entry = after["runtimes"].get(runtime.name, {})
            if not runtime.is_run_by(entry.get("path")):
                after["runtimes"][runtime.name] = {**entry, "path": runtime.program}
            if runtime.is_default:
                after["default-runtime"] = runtime.name
            if runtime.name == "nvidia":
                after["features"] = {**(before.get("features") or {}), "cdi": True}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FleetError(f"{service['config']} is not Docker's JSON ({error}). Correct it first.") from error
    return {} if after == before else {service["config"]: json.dumps(after, indent=2, ensure_ascii=False) + "\n"}
