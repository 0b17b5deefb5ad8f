"""Makes a registry behave as the public ones do: tokens, a CDN for blobs, and passing failures."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from harness.images import BASIC


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", sent=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def do_GET(self):
        front = self.server.front
        is_cdn = self.server is front.cdn
        front.requests.append((is_cdn, self.path, self.headers["Authorization"]))
        if is_cdn:
            self.serve_blob(front)
        elif self.path.startswith("/token?"):
            self.give_token(front)
        elif front.tokens.get(self.headers["Authorization"]) != self.repository():
            challenge = f'Bearer realm="http://{front.host}/token",service="front, a service"'
            self.answer(401, WWW_Authenticate=challenge)
        elif "/blobs/" in self.path:
            self.answer(307, Location=front.cdn_url + self.path)
        else:
            self.answer(200, self.fetch(front))

    def repository(self):
        return self.path.removeprefix("/v2/").rsplit("/", 2)[0]

    def fetch(self, front):
        url = f"http://{front.registry.host}{self.path}"
        return front.registry.request("GET", url, Accept=self.headers["Accept"]).content

    def give_token(self, front):
        """What is under library/ is public."""
        query = parse_qs(urlsplit(self.path).query)
        _, repository, _ = query["scope"][0].split(":")
        may_pull = repository.startswith("library/") or self.headers["Authorization"] == BASIC
        if not may_pull or query["service"] != ["front, a service"]:
            self.answer(401)
            return
        token = secrets.token_hex(8)
        front.tokens[f"Bearer {token}"] = repository
        self.answer(200, json.dumps({"token": token}).encode())

    def serve_blob(self, front):
        """Each blob is refused once, then cut off halfway, and only then served."""
        tries = sum(is_cdn and path == self.path for is_cdn, path, _ in front.requests)
        blob = self.fetch(front)
        if tries == 1:
            self.answer(503)
        else:
            self.answer(200, blob, sent=len(blob) // 2 if tries == 2 else None)


class Front:
    def __init__(self, registry):
        self.registry = registry
        self.tokens = {}
        self.requests = []  # whether to the CDN, the path, and any Authorization
        self.server, self.cdn = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.cdn_url = f"http://127.0.0.1:{self.cdn.server_port}"

    def __enter__(self):
        for server in (self.server, self.cdn):
            server.front = self
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in (self.server, self.cdn):
            server.shutdown()
            server.server_close()
