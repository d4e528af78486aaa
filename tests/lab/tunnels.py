"""An HTTP, HTTPS or SOCKS5 proxy on loopback, which leads to one port of loopback whatever it is asked for."""

from __future__ import annotations

import base64
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress


def _http(stream, login):
    lines = list(iter(lambda: stream.readline().strip(), b""))
    if login and b"Proxy-Authorization: Basic " + base64.b64encode(login) not in lines:
        stream.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        return None
    stream.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return lines[0].split()[1].decode()


def _socks(stream, login):
    def counted():
        return stream.read(stream.read(1)[0])

    stream.read(1)
    counted()
    stream.write(b"\5\2" if login else b"\5\0")
    if login:
        stream.read(1)
        is_right = counted() + b":" + counted() == login
        stream.write(b"\1\0" if is_right else b"\1\1")
        if not is_right:
            return None
    host = counted().decode() if stream.read(4)[3] == 3 else socket.inet_ntoa(stream.read(4))
    port = int.from_bytes(stream.read(2), "big")
    stream.write(b"\5\0\0\1" + bytes(6))
    return f"{host}:{port}"


@contextmanager
def running_tunnel(scheme, to_port, login=None, certificate=None):
    """Its `asked` lists the addresses that clients wanted. An HTTPS proxy's key lies beside its certificate."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), self.secured() as client, client.makefile("rwb", 0) as stream:
                if target := (_socks if scheme == "socks5" else _http)(stream, login):
                    server.asked.append(target)
                    self.relay(client)

        def secured(self):
            if scheme != "https":
                return self.request
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            return context.wrap_socket(self.request, server_side=True)

        def relay(self, client):
            with socket.create_connection(("127.0.0.1", to_port)) as upstream:
                while data := (source := select.select([client, upstream], [], [])[0][0]).recv(1 << 16):
                    (upstream if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.asked, server.port = True, [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
