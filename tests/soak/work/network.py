"""Policies and secrets, judged by what reaches the origins."""

from typing import Any

from ..client import Interrupted
from ..kills import BROKER, EGRESS, REDIS, WORKER
from ..turn import Turn, path_of
from ..world import ALLOWED_HOST, DENIED_HOST

CURL = "curl -s -o /dev/null -m 100 -w '%{http_code}'"


def _set_policy(turn: Turn, sandbox: str, change: Any) -> None:
    turn.operate(sandbox, "", {"network_policy": change}, method="PATCH")


def _authorization_sent(turn: Turn, sandbox: str, path: str) -> str:
    def fetch() -> None:
        status = turn.sh(sandbox, f"{CURL} https://{ALLOWED_HOST}{path}; true")
        if status in ("000", "503"):
            raise Interrupted(f"curl got {status}", (EGRESS, WORKER, BROKER, REDIS))
        assert status == "200", status

    turn.client.persist(fetch)
    arrived = [each for each in turn.world.sites[ALLOWED_HOST].requests if each.path == path]
    return str(arrived[-1].headers["authorization"])


def use_secret(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    secret = f"/v1/secrets/{turn.name}"
    turn.client.once("PUT", secret, {"value": f"first-{turn.name}"}).expect(200)
    turn.cleanup.callback(turn.client.remove, secret)
    binding = {"header_name": "authorization", "secret": turn.name}
    rule = {"destination": ALLOWED_HOST, "credential_header_bindings": [binding]}
    policy = {"egress": {"allow": [ALLOWED_HOST]}, "network_credential_rules": [rule]}
    _set_policy(turn, sandbox, {"mode": "set", "policy": policy})
    assert _authorization_sent(turn, sandbox, f"/{turn.name}/1") == f"first-{turn.name}"

    rotated = turn.client.once("PUT", secret, {"value": f"second-{turn.name}"}).expect(200)
    assert rotated["version"] == 2, rotated
    assert _authorization_sent(turn, sandbox, f"/{turn.name}/2") == f"second-{turn.name}"

    denied = turn.world.sites[DENIED_HOST]
    turn.sh(sandbox, f"{CURL} http://{DENIED_HOST}/ http://{denied.address}/; true")
    assert denied.connections == 0, "a connection got past the policy"
    assert turn.client.get(f"{path_of(sandbox)}/egress-log?limit=10")["data"]
    _set_policy(turn, sandbox, {"mode": "inherit_template_default"})
