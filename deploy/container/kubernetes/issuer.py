"""Gives a worker's pod the credentials of the node that it runs on, and of no other.

The pod shows a token of its service account. Kubernetes wrote the pod's node into that token, and
confirms it here. The issuer has only the workers' authority, so nothing it makes can give orders.
"""

import argparse
import json
import signal
import socket
import ssl
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import kube_api
from bus_credentials import Files, run_certs, under

NODE_CLAIM = "authentication.kubernetes.io/node-name"
CONNECTIONS_MAX = 64
SILENCE_SECONDS = 10


class Refusal(Exception):
    pass


def node_of(token: str, account: str, audience: str) -> str:
    review = {"spec": {"token": token, "audiences": [audience]}}
    status = kube_api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]
    if not status.get("authenticated") or audience not in status.get("audiences", []):
        raise Refusal(f"Kubernetes does not accept the token for {audience}")
    user = status["user"]
    if user["username"] != f"system:serviceaccount:{kube_api.own_namespace()}:{account}":
        raise Refusal(f"{user['username']} is not the workers' service account")
    nodes: list[str] = user.get("extra", {}).get(NODE_CLAIM, [])
    if len(nodes) != 1:
        raise Refusal("the token names no node: it must be a pod's, on Kubernetes 1.30 or later")
    return nodes[0]


def issue(node: str, own: Path) -> Files:
    authority = {
        "authority/worker/key.pem": (own / "worker-ca-key.pem").read_text(),
        "authority/worker/certificate.pem": (own / "worker-ca.pem").read_text(),
        "authority/node-secret": (own / "node-secret").read_text(),
    }
    files = under(f"nodes/{node}/", run_certs(authority, node))
    # `warren certs` made up the two authorities that it was not given.
    return files | {name: (own / name).read_text() for name in ("broker-ca.pem", "gateway-ca.pem")}


class Handler(BaseHTTPRequestHandler):
    server: "Issuer"
    timeout = SILENCE_SECONDS

    def answer(self, status: HTTPStatus, body: Files) -> None:
        content = json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self) -> None:
        self.answer(HTTPStatus.OK if self.path == "/livez" else HTTPStatus.NOT_FOUND, {})

    def do_POST(self) -> None:
        options = self.server.options
        token = self.headers.get("Authorization", "").removeprefix("Bearer").strip()
        try:
            if not token:
                raise Refusal("the request has no token")
            node = node_of(token, options.account, options.audience)
            files = issue(node, options.credentials)
        except (Refusal, ValueError, OSError) as error:
            self.log_message("refused: %s", error)
            is_passing = isinstance(error, OSError)
            status = HTTPStatus.SERVICE_UNAVAILABLE if is_passing else HTTPStatus.FORBIDDEN
            self.answer(status, {"message": str(error)})
        else:
            self.log_message("issued the credentials of %s", node)
            self.answer(HTTPStatus.OK, files)


class Issuer(ThreadingHTTPServer):
    request_queue_size = CONNECTIONS_MAX

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.places = threading.Semaphore(CONNECTIONS_MAX)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        own = options.credentials
        self.tls.load_cert_chain(own / "certificate.pem", own / "key.pem")
        super().__init__(("0.0.0.0", options.port), Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self.places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Runs on the connection's own thread, so a slow handshake holds nobody else up."""
        assert isinstance(request, socket.socket)
        try:
            request.settimeout(SILENCE_SECONDS)
            with self.tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, client_address)
        except OSError as error:
            print(f"{client_address[0]}: {error}", file=sys.stderr)
        finally:
            self.places.release()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--credentials", type=Path, required=True)
    parser.add_argument("--account", required=True, help="the workers' service account")
    parser.add_argument("--audience", required=True)
    # As a container's first process, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Issuer(parser.parse_args()).serve_forever()


if __name__ == "__main__":
    main()
