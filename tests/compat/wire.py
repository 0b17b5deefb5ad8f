"""E2B's protocols by hand, for what its clients cannot send or do not show."""

import json
import struct
import uuid

ENVD_PORT = 49983
STREAM_TYPE = "application/connect+json"


def envelope(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


def read_frame(response):
    flags, length = struct.unpack(">BI", response.read(5))
    return flags, json.loads(response.read(length))


def native_id(sandbox):
    return f"sbx_{uuid.UUID(sandbox.sandbox_id)}"


def e2b_id(native):
    return uuid.UUID(native.id.removeprefix("sbx_")).hex


def control(api, method, path, body=None, **headers):
    return api.request(
        method, path, body, headers={"Authorization": None, "X-API-Key": api.key, **headers}
    )


def routed(sandbox, port, **more):
    """The headers that take a request to a port."""
    routing = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": str(port)}
    return {"Authorization": None, **routing, **more}


def by_name(sandbox, port, **more):
    """Likewise, by the port's host name."""
    return {"Authorization": None, "Host": sandbox.get_host(port), **more}


class Envd:
    """A sandbox's envd, for a caller with its token."""

    def __init__(self, api, sandbox):
        self.api = api
        info = control(api, "GET", f"/sandboxes/{sandbox.sandbox_id}").expect(200)
        self.token = info["envdAccessToken"]
        self.headers = routed(sandbox, ENVD_PORT, **{"X-Access-Token": self.token})

    def request(self, method, path, body=None, data=None, headers=None):
        return self.api.request(
            method, path, body, data=data, headers={**self.headers, **(headers or {})}
        )

    def stream(self, path, data, headers=None):
        """The response of a streaming call, with its frames unread."""
        headers = {**self.headers, "Content-Type": STREAM_TYPE, **(headers or {})}
        connection = self.api.send("POST", path, data=data, headers=headers)
        response = connection.getresponse()
        response.connection = connection  # it closes once nothing refers to it
        assert response.status == 200, response.read()
        return response
