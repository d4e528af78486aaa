"""The `gfd` profile: the keys and values of NVIDIA's gpu-feature-discovery, for clusters that do not run it."""

from __future__ import annotations

from collections.abc import Sequence

from .._hardware.nvidia.common import family
from .._records import Card, Driver, Facts, MigInstance
from .cards import LabelValue, by_model, clique, driver_of, is_mig_enabled, known, least_memory, mig_instances
from .option_types import MigStrategy
from .syntax import Labels, hyphenate, is_value

_MODES = {"0300": "graphics", "0302": "compute"}


def labels(facts: Facts, mig_strategy: MigStrategy, warnings: list[str]) -> Labels:
    cards = [
        card
        for card in facts["devices"]
        if card.get("vendor") == "nvidia"
        and card.get("state") == "ready"
        and not (card.get("product") or "").endswith("DGX Display")
    ]
    if not cards:
        return {}
    classes = {pci.get("class_id") if (pci := card.get("pci")) else None for card in cards}
    modes = {card.get("virtualization") for card in cards}
    host = facts.get("host")
    values: dict[str, LabelValue] = {
        **_whole_gpus(next(iter(by_model(cards).values()))),
        **_mig(cards, mig_strategy),
        **_versions(driver_of(facts, "nvidia")),
        "gpu.machine": hyphenate((host.get("machine") if host else None) or "unknown"),
        "gpu.mode": _MODES.get(classes.pop() or "", "unknown") if len(classes) == 1 else "unknown",
        "gpu.clique": clique(cards),
        "mig.capable": any(card.get("mig") for card in cards),
        "mps.capable": False,
        "vgpu.present": "vgpu" in modes,
    }
    result = known(values, "nvidia.com/")
    for key in [key for key, value in result.items() if not is_value(value)]:
        # gpu-feature-discovery neither cuts nor trims, and a near miss would select nothing.
        warnings.append(f"{key} is left out: its value {result.pop(key)!r} is not a valid label value.")
    return result


def _resource(name: str, product: str, count: int, replicas: int, memory: int | None) -> dict[str, LabelValue]:
    values: dict[str, LabelValue] = {
        "product": product,
        "count": count,
        "replicas": replicas,
        "sharing-strategy": "none",
        "memory": memory,
    }
    return {f"{name}.{key}": value for key, value in values.items()}


def _product(card: Card, *suffixes: str) -> str:
    return "-".join(map(hyphenate, (card.get("product") or "", *suffixes)))


def _whole_gpus(peers: Sequence[Card]) -> dict[str, LabelValue]:
    all_mig = all(is_mig_enabled(card) for card in peers)
    memory = None if peers[0].get("unified_memory") else least_memory(peers)  # as NVIDIA's own labels have it
    values = _resource("gpu", _product(peers[0]), len(peers), 0 if all_mig else 1, memory)
    capability = peers[0].get("compute_capability")
    if capability:
        values["gpu.compute.major"], values["gpu.compute.minor"] = capability.split(".")
        values["gpu.family"] = family(capability) or "undefined"
    return values


def _mig(cards: Sequence[Card], strategy: MigStrategy) -> dict[str, LabelValue]:
    if strategy == "none":
        return {}
    values: dict[str, LabelValue] = {"mig.strategy": strategy}
    split = [card for card in cards if is_mig_enabled(card)]
    profiles: dict[str, list[tuple[Card, MigInstance]]] = {}
    for card in split:
        for instance in mig_instances(card):
            profiles.setdefault((instance.get("profile") or "").replace("+", "."), []).append((card, instance))
    if "" in profiles or not split:
        return values
    if strategy == "mixed":
        for profile, members in profiles.items():
            values.update(_mig_resource(f"mig-{profile}", profile, members))
    elif len(profiles) == 1 and len(split) == len(cards) and all(map(mig_instances, split)):
        values.update(_mig_resource("gpu", *next(iter(profiles.items()))))
    else:
        values.update(_resource("gpu", _product(split[0], "MIG", "INVALID"), 0, 0, 0), **{"gpu.sharing-strategy": ""})
    return values


def _mig_resource(name: str, profile: str, members: Sequence[tuple[Card, MigInstance]]) -> dict[str, LabelValue]:
    parent, instance = members[0]
    memory = least_memory(member for _parent, member in members)
    return {
        **_resource(name, _product(parent, "MIG", profile), len(members), 1, memory),
        f"{name}.multiprocessors": instance.get("multiprocessors"),
        f"{name}.slices.gi": instance.get("gpu_slices"),
        f"{name}.slices.ci": instance.get("compute_slices"),
        **{f"{name}.engines.{engine}": count for engine, count in (instance.get("engines") or {}).items()},
    }


def _versions(driver: Driver) -> dict[str, LabelValue]:
    values: dict[str, LabelValue] = {}
    if version := driver.get("version"):
        major, minor, revision = [*version.split("."), "", ""][:3]
        values.update({"driver-version.full": version, "driver-version.revision": revision, "driver.rev": revision})
        for stem in ("driver-version", "driver"):  # the second spelling is deprecated, and still written
            values.update({f"{stem}.major": major, f"{stem}.minor": minor})
    if cuda := driver.get("cuda_version"):
        major, _dot, minor = cuda.partition(".")
        values["runtime-version.full"] = cuda
        for stem in ("runtime-version", "runtime"):
            values.update({f"{stem}.major": major, f"{stem}.minor": minor})
    return {f"cuda.{key}": value for key, value in values.items()}
