"""Makes the Secrets of a release that are missing. It changes none that exists.

    make_secrets.py PREFIX

PREFIX-root is made first, and the others are cut from it. So a run that is cut short, or two at
once, cannot leave credentials that do not fit together.
"""

import base64
import hashlib
import secrets
import sys
from http import HTTPStatus

import kube_api
from bus_credentials import ISSUER_NAME, Files, run_certs, under


def ensure(name: str, files: Files) -> Files:
    """Returns what the Secret holds: `files`, unless it was there already."""
    path = f"/api/v1/namespaces/{kube_api.own_namespace()}/secrets"
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": "warren"}}
    try:
        secret = kube_api.call("POST", path, {"metadata": metadata, "stringData": files})
        print(f"made {name}")
    except kube_api.ApiError as error:
        if error.status != HTTPStatus.CONFLICT:
            raise
        secret = kube_api.call("GET", f"{path}/{name}")
        print(f"kept {name}")
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def new_root() -> Files:
    # A Secret's keys cannot have slashes.
    root = {path.replace("/", "."): text for path, text in run_certs({}, ISSUER_NAME).items()}
    return root | {"secrets-key": secrets.token_hex(32), "redis-password": secrets.token_hex(32)}


def main(prefix: str) -> None:
    root = ensure(f"{prefix}-root", new_root())
    key = ensure(f"{prefix}-api-key", {"key": f"e2b_{secrets.token_hex(20)}"})["key"]
    password = root["redis-password"]
    parts = {
        "gateway": under("gateway.", root),
        "broker": {
            **under("broker.", root),
            "secrets-key": root["secrets-key"],
            "first-key-sha256": hashlib.sha256(key.strip().encode()).hexdigest(),
        },
        "issuer": {
            **under(f"nodes.{ISSUER_NAME}.", root),
            "worker-ca-key.pem": root["authority.worker.key.pem"],
            "node-secret": root["authority.node-secret"],
        },
        "trust": {"worker-ca.pem": root["authority.worker.certificate.pem"]},
        "redis": {
            "url": f"redis://:{password}@{prefix}-redis:6379",
            "redis.conf": f"requirepass {password}\n",
        },
    }
    for part, files in parts.items():
        ensure(f"{prefix}-{part}", files)


if __name__ == "__main__":
    main(sys.argv[1])
