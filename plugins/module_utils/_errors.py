"""The exceptions that end a module."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class FleetError(Exception):
    """A failure whose message names the cause and the remedy."""


class RuntimeMissing(Exception):
    """The action plugin answers this by sending the archive."""


@contextmanager
def explaining_os_errors(remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FleetError(f"Cannot use {error.filename}: {error.strerror}. {remedy}") from error


def unexpected(error: Exception) -> str:
    """Return the message for an error that no code has foreseen."""
    return f"This is a bug in accel.fleet ({type(error).__name__}: {error}). Please report it."
