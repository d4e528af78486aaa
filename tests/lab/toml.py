"""TOML by another parser than ours."""

from __future__ import annotations

try:
    from tomllib import loads as parsed
except ImportError:
    from tomli import loads as parsed  # pytest needs it before Python 3.11

__all__ = ["parsed"]
