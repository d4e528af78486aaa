from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._cluster.matching import Hints, Matcher
from ansible_collections.accel.fleet.plugins.module_utils._cluster.nodes import Node
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError

NODES = {
    "gpu1": [],
    "gpu2.dc1.example": [],
    "gpu3.dc1.example": ["10.0.1.3"],
    "gpu3.dc2.example": ["10.0.2.3"],
    "ip-10-0-0-4": ["10.0.0.4", "fd00::4", "cloud-name"],
    "10.0.0.5": [],
}
MATCHER = Matcher(Node(name, "", "", {}, {}, tuple(addresses)) for name, addresses in NODES.items())


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        (Hints("GPU1", ["gpu2"], ["10.0.0.4"]), "gpu1"),
        (Hints(None, ["GPU1"], ["127.0.0.1"]), "gpu1"),
        (Hints(None, ["gpu1.dc1.example."]), "gpu1"),
        (Hints(None, ["gpu2"]), "gpu2.dc1.example"),
        (Hints(None, ["localhost", "gpu1"]), "gpu1"),
        (Hints(None, ["gpu3", "gpu3.dc2.example"]), "gpu3.dc2.example"),
        (Hints(None, ["gpu3"], ["10.0.2.3"]), "gpu3.dc2.example"),
        (Hints(None, ["other"], ["10.0.0.4"]), "ip-10-0-0-4"),
        (Hints(None, [], ["FD00:0::4"]), "ip-10-0-0-4"),
        (Hints(None, ["cloud-name"]), "ip-10-0-0-4"),
        (Hints(None, [], ["10.0.0.5"]), "10.0.0.5"),
    ],
)
def test_found(hints, expected):
    assert MATCHER.find(hints).name == expected


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        (Hints("typo", ["gpu1"]), "No Node is named or addressed typo,"),
        (Hints(None, ["gpu2.dc2.example"]), "No Node"),
        (Hints(None, ["gpu2", "gpu2.dc2.example"]), "No Node"),
        (Hints(None, ["10"], ["10.0.0.6"]), "No Node"),
        (Hints(None, ["gpu1", "ip-10-0-0-4"]), "are different Nodes"),
        (Hints(None, ["GPU1"], ["10.0.0.4"]), "are different Nodes: gpu1 and ip-10-0-0-4"),
        (Hints(None, ["gpu2", "gpu1"]), "are different Nodes: gpu1 and gpu2.dc1.example"),
        (Hints(None, ["gpu3"]), "Several Nodes fit: gpu3.dc1.example, gpu3.dc2.example"),
        (Hints(None, ["gpu3"], ["10.0.0.4"]), "Several Nodes"),
    ],
)
def test_never_guessed(hints, message):
    with pytest.raises(FleetError, match=message):
        MATCHER.find(hints)
