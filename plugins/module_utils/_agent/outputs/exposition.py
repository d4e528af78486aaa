"""Series as Prometheus's text. A family is written again only when it has changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..._errors import FleetError

try:
    # The library's other writer comes with a web server and TLS, which would be a quarter of the agent's memory.
    from prometheus_client.metrics_core import Metric
    from prometheus_client.openmetrics.exposition import generate_latest
except ImportError:
    HAS_CLIENT = False
else:
    HAS_CLIENT = True

Labels = Mapping[str, str]
Series = dict[str, list[tuple[Labels, float]]]


class Output:
    """Collects series. A value that is unknown gives none."""

    def __init__(self) -> None:
        self.series: Series = {}

    def add(self, name: str, labels: Labels, value: float | None) -> None:
        if value is not None:
            self.series.setdefault(name, []).append((labels, value))


def _encodable(labels: Labels) -> dict[str, str]:
    """Replace what UTF-8 cannot encode, which JSON and file names can contain."""
    return {name: value.encode(errors="replace").decode() for name, value in labels.items()}


class _One(NamedTuple):
    family: Any

    def collect(self) -> Iterable[Any]:
        return [self.family]


class Exposition:
    def __init__(self, help_texts: Mapping[str, str]) -> None:
        if not HAS_CLIENT:
            raise FleetError("prometheus-client is missing from the runtime. Install the agent with node_agent.")
        self._help_texts = help_texts
        self._written: dict[str, tuple[list[tuple[Labels, float]], bytes]] = {}

    def text(self, series: Series) -> bytes:
        written = {}
        for name, samples in series.items():
            before = self._written.get(name)
            written[name] = before if before and before[0] == samples else (samples, self._family(name, samples))
        self._written = written
        return b"".join(text for _samples, text in written.values())

    def _family(self, name: str, samples: list[tuple[Labels, float]]) -> bytes:
        family = Metric(name, self._help_texts[name], "counter" if name.endswith("_total") else "gauge")
        seen = set()
        for labels, value in samples:
            key = tuple(labels.values())
            if key not in seen:  # Prometheus drops a repeated series with a warning
                seen.add(key)
                family.add_sample(name, dict(labels) if "".join(key).isascii() else _encodable(labels), value)
        # Without its last line, and with counters under their full names, this is the classic text format.
        return bytes(generate_latest(_One(family))).removesuffix(b"# EOF\n")  # type: ignore[no-untyped-call]
