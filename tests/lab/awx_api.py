"""A stand-in for AWX's API on loopback. It stores and relates what the real awx.awx modules send, unchecked."""

from __future__ import annotations

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "the-labs-awx-token"
_RELATED = ("credentials", "survey_spec", "success_nodes", "failure_nodes", "always_nodes")


class Objects:
    def __init__(self):
        self.all, self.related = [], {}

    def add(self, kind, **fields):
        number = len(self.all) + 1
        url = f"/api/v2/{kind}/{number}/"
        own = {"id": number, "type": kind.removesuffix("s"), "url": url, "summary_fields": {}, "scm_revision": ""}
        self.all.append({**own, "related": {name: f"{url}{name}/" for name in _RELATED}, **fields})
        return self.all[-1]

    def find(self, kind, **query):
        kind = "job_templates" if kind == "unified_job_templates" else kind
        return [
            each
            for each in self.all
            if f"/{kind}/" in each["url"] and all(str(each.get(key)) == str(value) for key, value in query.items())
        ]

    def linked(self, owner, name):
        return self.related.get(f"{owner['url']}{name}/", [])

    def answer(self, method, path, query, body):
        kind, *rest = path.strip("/").split("/")[2:]
        if len(rest) == 2:
            return self._relation(method, path, rest[1], body)
        if rest:
            self.all[int(rest[0]) - 1].update(body)
            return 200, self.all[int(rest[0]) - 1]
        return (201, self.add(kind, **body)) if method == "POST" else (200, _page(self.find(kind, **query)))

    def _relation(self, method, path, name, body):
        if name == "survey_spec":
            self.related.update({path: body} if method == "POST" else {})
            return 200, self.related.get(path, {})
        if method == "POST":
            self.related.setdefault(path, []).append(self.all[body["id"] - 1])
            return 204, None
        return 200, _page(self.related.get(path, []))


def _page(results):
    return {"count": len(results), "next": None, "results": results}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = 401, {"detail": "No credentials."}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            request = self.command, url.path, dict(parse_qsl(url.query)), json.loads(body or "{}")
            status, answer = self.server.objects.answer(*request)
        self.send_response(status)
        self.send_header("X-API-Product-Name", "AWX")
        self.send_header("X-API-Product-Version", "24.6.1")
        self.end_headers()
        self.wfile.write(b"" if answer is None else json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_arguments):
        pass


@contextmanager
def running_awx_api():
    """Yields its objects, and the variables that reach it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.objects = Objects()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            host = f"http://127.0.0.1:{server.server_port}"
            yield server.objects, {"CONTROLLER_HOST": host, "CONTROLLER_OAUTH_TOKEN": TOKEN}
        finally:
            server.shutdown()
