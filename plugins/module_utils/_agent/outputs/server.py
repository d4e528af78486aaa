"""A small HTTP server for a few read-only pages. Slow or idle clients cannot keep others out.

http.server is not used, as it loads OpenSSL and the email package whether they are needed or not.
"""

from __future__ import annotations

import contextlib
import re
import socket
import threading
import time
import zlib
from collections.abc import Callable, Mapping

from ..._errors import FleetError

Pages = Mapping[str, tuple[str, Callable[[], bytes]]]  # the content type and the content of each path

_MOST_CLIENTS, _TIMEOUT_S, _LONGEST_REQUEST = 32, 10, 16384
_GZIP = 31


def listen(host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    try:
        family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=128, dualstack_ipv6=both)
    except OSError as error:
        raise FleetError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another address in listen."
        ) from error


class Server:
    def __init__(
        self, listener: socket.socket, pages: Pages, wrap: Callable[[socket.socket], socket.socket] | None = None
    ) -> None:
        self.listener, self._pages, self._wrap = listener, pages, wrap
        self._clients: dict[socket.socket, None] = {}  # oldest first
        self._lock, self._threads = threading.Lock(), threading.Semaphore(2 * _MOST_CLIENTS)
        self.thread = threading.Thread(target=self._accept, daemon=True)
        self.thread.start()

    def _accept(self) -> None:
        while self.listener.fileno() >= 0:
            try:
                connection, _address = self.listener.accept()
                connection.settimeout(_TIMEOUT_S)
                connection = self._wrap(connection) if self._wrap else connection
            except OSError:
                time.sleep(0.05)
                continue
            # Those that were shown out end at once, unless they are waiting for a page.
            self._threads.acquire()  # pylint: disable=consider-using-with  # _serve releases it
            with self._lock:
                # The oldest makes room. A real scrape is over in milliseconds, so that is one which idles.
                if len(self._clients) >= _MOST_CLIENTS:
                    oldest = next(iter(self._clients))
                    del self._clients[oldest]
                    with contextlib.suppress(OSError):
                        socket.socket.shutdown(oldest, socket.SHUT_RDWR)
                self._clients[connection] = None
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with contextlib.suppress(OSError):
                request = b""
                while not re.search(rb"\n\r?\n", request):  # TLS shakes hands in the first read
                    chunk = connection.recv(_LONGEST_REQUEST)
                    if not chunk or len(request) > _LONGEST_REQUEST:
                        return
                    request += chunk
                connection.sendall(_answer(request, self._pages))
        finally:
            with self._lock:
                self._clients.pop(connection, None)
            connection.close()
            self._threads.release()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def _answer(request: bytes, pages: Pages) -> bytes:
    asked = re.match(rb"(GET|HEAD) (?:https?://[^/ ]+)?(/[^ ?]*)\S* HTTP/1\.[01]\r?\n", request)
    page = asked and pages.get(asked[2].decode(errors="replace"))
    status, kind, content = (
        "404 Not Found" if asked else "400 Bad Request",
        "text/plain",
        f"See {', '.join(pages)}\n".encode(),
    )
    if page:
        status, kind, content = "200 OK", page[0], page[1]()
    lines = [f"HTTP/1.1 {status}", f"Content-Type: {kind}", "Connection: close"]
    if re.search(rb"(?im)^accept-encoding:.*\bgzip\b(?! *; *q=0(\.0*)?\s*(,|$))", request):
        packer = zlib.compressobj(1, wbits=_GZIP)
        content = packer.compress(content) + packer.flush()
        lines.append("Content-Encoding: gzip")
    head = "\r\n".join([*lines, f"Content-Length: {len(content)}", "", ""]).encode()
    return head if asked and asked[1] == b"HEAD" else head + content
