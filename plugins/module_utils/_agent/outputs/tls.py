"""TLS for the metrics endpoint."""

from __future__ import annotations

import contextlib
import os
import socket
import ssl

from ..._errors import FleetError


class Tls:
    """Read again when its files change, as renewed certificates do."""

    def __init__(self, certificate: str, key: str) -> None:
        self._files = certificate, key
        try:
            self._times, self._context = self._modified(), self._load()
        except OSError as error:
            raise FleetError(
                f"tls_cert and tls_key cannot be used ({error}). Give a PEM certificate and its key."
            ) from error

    def _modified(self) -> list[int]:
        return [os.stat(path).st_mtime_ns for path in self._files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.load_cert_chain(*self._files, password="")  # never a prompt
        return context

    def wrap(self, connection: socket.socket) -> ssl.SSLSocket:
        with contextlib.suppress(OSError):  # between the two files' renewals, the old pair goes on
            if (times := self._modified()) != self._times:
                self._context, self._times = self._load(), times
        return self._context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
