"""A sampled card and an API server's pod, as the agent gets them."""

from __future__ import annotations

GPU = {"nvidia.com/gpu": "1"}


def pod(notes, limits, inits=(), status=None):
    def containers(names):
        return [{"name": name, "resources": {"limits": limits[name]}} for name in names]

    spec = {"initContainers": containers(inits), "containers": containers(name for name in limits if name not in inits)}
    return {
        "metadata": {"name": "p", "namespace": "n", "uid": "u", "annotations": notes},
        "spec": spec,
        "status": status,
    }


def card(**changes):
    base = {"vendor": "nvidia", "uuid": "GPU-a", "index": 0, "minor": 2, "ascend": None, "mig": None, "product": "T4"}
    base.update(pci={"address": "0000:01:00.0"}, memory_total_mib=100, memory_used_mib=0, memory_free_mib=None, time=1)
    return {
        **base,
        "utilization_percent": 70,
        "processes": [],
        "health": "ok",
        "findings": [],
        "problem": None,
        "own_load": None,
        **changes,
    }
