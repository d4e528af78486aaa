"""Which PCI functions are accelerators, and what their ids say about them."""

from __future__ import annotations

from typing import NamedTuple

from .records import Pci


class Vendor(NamedTuple):
    name: str
    kind: str
    # No classes: the vendor also makes NICs, disks or CPUs, so only the models listed below count.
    classes: tuple[str, ...] = ()


class Model(NamedTuple):
    product: str | None = None
    family: str | None = None


_DISPLAY_OR_ACCELERATOR = ("0300", "0302", "0380", "1200")

VENDORS = {
    "10de": Vendor("nvidia", "gpu", ("0300", "0302")),
    "1002": Vendor("amd", "gpu", _DISPLAY_OR_ACCELERATOR),
    "19e5": Vendor("huawei", "npu"),
    "1da3": Vendor("intel", "npu", ("1200",)),
    "cabc": Vendor("cambricon", "npu", ("1200",)),
    "1d94": Vendor("hygon", "gpu", ("0b40",)),
    "1ed5": Vendor("moore-threads", "gpu", _DISPLAY_OR_ACCELERATOR),
    "9999": Vendor("metax", "gpu", _DISPLAY_OR_ACCELERATOR),
    "1e3e": Vendor("iluvatar", "gpu", _DISPLAY_OR_ACCELERATOR),
    "1e36": Vendor("enflame", "npu", ("1200",)),
    "1d0f": Vendor("aws", "npu"),
    "1ae0": Vendor("google", "npu"),
}

# vendor id, device ids, product, family
_MODEL_ROWS = (
    ("10de", "1eb8", "Tesla T4", "turing"),
    ("10de", "2236", "NVIDIA A10", "ampere"),
    ("10de", "20b0 20b2", "NVIDIA A100", "ampere"),
    ("10de", "26b9", "NVIDIA L40S", "ada-lovelace"),
    ("10de", "2330", "NVIDIA H100", "hopper"),
    ("10de", "2335", "NVIDIA H200", "hopper"),
    ("10de", "2329", "NVIDIA H20", "hopper"),
    ("10de", "2342", "NVIDIA GH200", "hopper"),
    ("10de", "2901", "NVIDIA B200", "blackwell"),
    ("10de", "2941", "NVIDIA GB200", "blackwell"),
    ("10de", "31c2", "NVIDIA GB300", "blackwell"),
    ("10de", "2e12", "NVIDIA GB10", "blackwell"),
    ("1002", "738c 738e", "AMD Instinct MI100", "cdna1"),
    ("1002", "740f 7410", "AMD Instinct MI210", "cdna2"),
    ("1002", "7408 740c", "AMD Instinct MI250", "cdna2"),
    ("1002", "74a0", "AMD Instinct MI300A", "cdna3"),
    ("1002", "74a1 74a9 74b5 74bd", "AMD Instinct MI300X", "cdna3"),
    ("1002", "74a2 74b6 74bc", "AMD Instinct MI308X", "cdna3"),
    ("1002", "74a5 74b9", "AMD Instinct MI325X", "cdna3"),
    ("1002", "75a0 75b0", "AMD Instinct MI350X", "cdna4"),
    ("1002", "75a3 75b3", "AMD Instinct MI355X", "cdna4"),
    ("19e5", "d100", "Ascend 310", "ascend-310"),
    ("19e5", "d105 d107", "Ascend 310B", "ascend-310b"),
    ("19e5", "d500", "Ascend 310P", "ascend-310p"),
    ("19e5", "d801", "Ascend 910", "ascend-910"),
    ("19e5", "d802", "Ascend 910B", "ascend-910b"),
    ("19e5", "d803", "Ascend 910C", "ascend-910c"),
    ("19e5", "d806", "Ascend 950", "ascend-950"),
    ("1da3", "0001", "Goya", "goya"),
    ("1da3", "0030", "Greco", "greco"),
    ("1da3", "1000 1001 1010 1011", "Gaudi", "gaudi"),
    ("1da3", "1020 1021", "Gaudi2", "gaudi2"),
    ("1da3", "1030 1060 1061 1062 1063", "Gaudi3", "gaudi3"),
    ("cabc", "0270", "MLU270", None),
    ("cabc", "0370", "MLU370", None),
    ("1d94", "6211", "K100_AI", None),
    ("1ed5", "0201", "MTT S80", None),
    ("1ed5", "0222", "MTT S3000", None),
    ("1ed5", "0323 0327 0328", "MTT S4000", None),
    ("9999", "0a01", "C500", None),
    ("1e36", "c033 c035", "S60", None),
    ("1e36", "0021 0022", "T20", None),
    ("1e36", "8001", "I20", None),
    ("1e36", "c041", "L300", None),
    ("1e36", "c042", "L600", None),
    ("1d0f", "7064", "Inferentia", "inferentia"),
    ("1d0f", "7264", "Inferentia2", "inferentia"),
    ("1d0f", "7164", "Trainium", "trainium"),
    ("1d0f", "7364", "Trainium2", "trainium"),
    ("1d0f", "7564 7565", "Trainium3", "trainium"),
    ("1ae0", "0027", "TPU", "tpu"),
    ("1ae0", "005e", "TPU v4", "tpu"),
    ("1ae0", "0063", "TPU v5e", "tpu"),
    ("1ae0", "0062", "TPU v5p", "tpu"),
    ("1ae0", "006f", "TPU v6e", "tpu"),
    ("1ae0", "0076", "TPU 7x", "tpu"),
)
_MODELS = {
    f"{vendor}:{device}": Model(product, family)
    for vendor, devices, product, family in _MODEL_ROWS
    for device in devices.split()
}
_MODELS_BY_SUBSYSTEM = {
    ("1ae0:0027", "004e"): Model("TPU v2", "tpu"),
    ("1ae0:0027", "004f"): Model("TPU v3", "tpu"),
}

# Console chips and the GPUs inside AMD processors. Nothing but the id tells them from cards.
_AMD_NOT_CARDS = frozenset(
    "4752 515e 9874 98e4 15d8 15dd 15e7 1636 1638 163f 164c 164e 1681 1435 1506 150e 1586 15bf 15c8 1114 13c0 1900 "
    "1901".split()
)
AMD_VIRTUAL_FUNCTIONS = frozenset("7410 74b5 74b6 74b9 74bc 74bd 75b0 75b3 75b8".split())
# By id, as old nForce Ethernet shares the NVSwitch's class.
_NVSWITCHES = frozenset(("10de:1ac2", "10de:1af1", "10de:22a3"))


def ids(pci: Pci) -> str:
    return f"{pci.vendor_id}:{pci.device_id}"


def model(pci: Pci) -> Model:
    by_subsystem = _MODELS_BY_SUBSYSTEM.get((ids(pci), pci.subsystem_device_id or ""))
    return by_subsystem or _MODELS.get(ids(pci), Model())


def vendor_of(pci: Pci) -> Vendor:
    vendor_id = pci.vendor_id or ""
    kind = "gpu" if (pci.class_id or "").startswith("03") else "npu"
    return VENDORS.get(vendor_id, Vendor(f"pci-{vendor_id}", kind))


def is_accelerator(pci: Pci) -> bool:
    vendor = VENDORS.get(pci.vendor_id or "")
    if vendor is None or (vendor.name == "amd" and pci.device_id in _AMD_NOT_CARDS):
        return False
    return pci.class_id in vendor.classes if vendor.classes else ids(pci) in _MODELS and pci.class_id != "0604"


def is_nvswitch(pci: Pci) -> bool:
    return ids(pci) in _NVSWITCHES


def chips_behind(pci: Pci) -> int:
    """Return the number of chips behind one PCI function. An Atlas 300I Duo has two."""
    return 2 if (ids(pci), pci.subsystem_device_id) == ("19e5:d500", "0110") else 1
