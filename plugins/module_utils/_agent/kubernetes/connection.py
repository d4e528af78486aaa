"""A connection to the API server, by a kubeconfig's `tls-server-name` and through its `proxy-url`."""

from __future__ import annotations

import base64
import contextlib
import http.client
import ipaddress
import select
import socket
import ssl
import threading
from collections.abc import Mapping
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from .kubeconfig import PROXY_PORTS

_TIMEOUT_S, _LONGEST_HEADER = 10, 1 << 16


class Connection(http.client.HTTPSConnection):
    def __init__(self, settings: Mapping[str, str], context: ssl.SSLContext) -> None:
        server = urlsplit(settings["server"])
        super().__init__(server.hostname or "", server.port or 443, timeout=_TIMEOUT_S, context=context)
        self._settings, self._tls = settings, context

    def connect(self) -> None:
        if "proxy-url" in self._settings:
            plain = _through(urlsplit(self._settings["proxy-url"]), self.host, self.port, self._tls)
        else:
            plain = socket.create_connection((self.host, self.port), _TIMEOUT_S)
        with plain:  # wrapping takes its descriptor over
            self.sock = self._tls.wrap_socket(plain, server_hostname=self._settings.get("tls-server-name", self.host))


def _through(proxy: SplitResult, host: str, port: int, cluster_tls: ssl.SSLContext) -> socket.socket:
    user, password = (unquote_to_bytes(part or "") for part in (proxy.username, proxy.password))
    with contextlib.ExitStack() as on_failure:
        try:
            address = (proxy.hostname, proxy.port or PROXY_PORTS[proxy.scheme])
            tunnel = on_failure.enter_context(socket.create_connection(address, _TIMEOUT_S))
            if proxy.scheme == "https":
                tunnel = _proxy_tls(cluster_tls).wrap_socket(tunnel, server_hostname=proxy.hostname)
                on_failure.enter_context(tunnel)
            (_ask_socks if proxy.scheme == "socks5" else _ask_http)(tunnel, host, port, user, password)
        except OSError as error:
            raise OSError(f"the proxy {proxy.hostname} gives no tunnel ({error}). Check proxy-url.") from error
        on_failure.pop_all()
    return _relayed(tunnel) if isinstance(tunnel, ssl.SSLSocket) else tunnel


def _proxy_tls(cluster_tls: ssl.SSLContext) -> ssl.SSLContext:
    """Trust the cluster's authority, as client-go does for a proxy, and also the node's own."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = cluster_tls.check_hostname, cluster_tls.verify_mode
    for authority in cluster_tls.get_ca_certs(binary_form=True):
        context.load_verify_locations(cadata=authority)
    return context


def _receive(tunnel: socket.socket, size: int) -> bytes:
    received = b""
    while len(received) < size:
        if not (more := tunnel.recv(size - len(received))):
            raise OSError("it hung up")
        received += more
    return received


def _ask_http(tunnel: socket.socket, host: str, port: int, user: bytes, password: bytes) -> None:
    target = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()
    login = b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(user + b":" + password) if user else b""
    tunnel.sendall(b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (target, target, login))
    header = b""
    while not header.endswith((b"\r\n\r\n", b"\n\n")) and len(header) < _LONGEST_HEADER:
        header += _receive(tunnel, 1)  # what follows the header is the server's
    status = header.partition(b" ")[2][:3]
    if status != b"200":
        raise OSError(f"it answers {status.decode() if status.isdigit() else 'without HTTP'}")


def _ask_socks(tunnel: socket.socket, host: str, port: int, user: bytes, password: bytes) -> None:
    """Follow RFC 1928 and 1929. The proxy resolves the name."""
    tunnel.sendall(b"\5\2\0\2" if user else b"\5\1\0")
    method = _receive(tunnel, 2)
    if method == b"\5\2" and user:
        tunnel.sendall(b"\1" + bytes([len(user)]) + user + bytes([len(password)]) + password)
        if _receive(tunnel, 2)[1]:
            raise OSError("it rejects the password")
    elif method != b"\5\0":
        raise OSError("it needs a login, or is no SOCKS5 proxy")
    try:
        packed = ipaddress.ip_address(host).packed
        address = (b"\1" if len(packed) == 4 else b"\4") + packed
    except ValueError:
        address = b"\3" + bytes([len(host.encode())]) + host.encode()
    tunnel.sendall(b"\5\1\0" + address + port.to_bytes(2, "big"))
    _version, failure, _reserved, kind = _receive(tunnel, 4)
    if failure:
        raise OSError(f"it answers with code {failure}")
    _receive(tunnel, ({1: 4, 4: 16}.get(kind) or _receive(tunnel, 1)[0]) + 2)


def _relayed(tunnel: ssl.SSLSocket) -> socket.socket:
    """Return a plain socket that leads into the tunnel, since the ssl module cannot wrap a socket twice."""
    near, far = socket.socketpair()
    near.settimeout(_TIMEOUT_S)
    far.settimeout(_TIMEOUT_S)

    def relay() -> None:
        with far, tunnel, contextlib.suppress(OSError):
            while True:
                for source in [tunnel] if tunnel.pending() else select.select([far, tunnel], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (far if source is tunnel else tunnel).sendall(data)

    threading.Thread(target=relay, daemon=True).start()
    return near
