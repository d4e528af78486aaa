"""The NVLinks of each model that is mounted on a baseboard, by PCI device id.

From NVIDIA's data sheets, as known on 2026-12-26. PCIe cards are not listed, since their bridges are optional. Nor is
the GH200, which is also sold alone.
"""

from __future__ import annotations

_ROWS = (
    (4, "15f9"),  # P100 SXM2
    (6, "1db1 1db5 1db8"),  # V100 SXM2 and SXM3
    (12, "20b0 20b2"),  # A100 SXM4
    (8, "20bd 20f3 2324"),  # A800 SXM4, H800 SXM5
    (18, "2330 2335 2329 232c"),  # H100 SXM5, H200, H20
    (18, "2901 2941 3182 31c2"),  # B200, GB200, B300, GB300
)
NVLINKS = {f"10de:{device}": links for links, devices in _ROWS for device in devices.split()}
