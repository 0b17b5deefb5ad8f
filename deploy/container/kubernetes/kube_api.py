"""The Kubernetes API, as a pod's service account reaches it."""

import json
import os
import ssl
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TIMEOUT_SECONDS = 20


class ApiError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Kubernetes answered {status}: {message}")
        self.status = status


def own_namespace() -> str:
    return (ACCOUNT / "namespace").read_text().strip()


def call(method: str, path: str, body: object = None) -> Any:
    context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    # Many clusters' authorities lack extensions that Python 3.13 began to demand.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    connection = HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"],
        int(os.environ["KUBERNETES_SERVICE_PORT"]),
        timeout=TIMEOUT_SECONDS,
        context=context,
    )
    # The kubelet replaces the token every hour.
    token = (ACCOUNT / "token").read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
    finally:
        connection.close()
    if response.status >= 300:
        raise ApiError(response.status, content.decode(errors="replace"))
    return json.loads(content)
