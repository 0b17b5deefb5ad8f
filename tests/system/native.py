"""What the tests of the native API share: checks of its answers, and clients of sessions."""

import base64
import functools
import json
import re
import uuid

import yaml
from jsonschema import Draft202012Validator
from websockets.sync.client import connect

from harness import ROOT
from harness.waiting import DEADLINE_SECONDS

UNKNOWN_UUID = "00000000-0000-7000-8000-000000000000"


@functools.cache
def document():
    return yaml.safe_load((ROOT / "schemas/openapi.yaml").read_text())


def conforms(value, schema_name):
    """Asserts that `value` fits a schema of openapi.yaml, and returns it."""
    schema = {"$ref": f"#/components/schemas/{schema_name}", "components": document()["components"]}
    Draft202012Validator(schema).validate(value)
    return value


def new_key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def details_of(error):
    return {detail["key"]: detail["value"] for detail in error.get("details", [])}


def refusal(response, status, code):
    """Asserts the flat envelope, and returns its details."""
    error = conforms(response.expect(status), "Error")
    assert error["code"] == code, error
    assert error["request_id"] == response.headers["x-request-id"]
    assert ("Retry-After" in response.headers) == error["retryable"]
    return details_of(error)


def nested_refusal(response, status, code):
    """Asserts the data plane's envelope, and returns the error."""
    body = response.expect(status)
    assert list(body) == ["error"]
    assert conforms(body["error"], "Failure")["code"] == code, body
    assert "request_id" not in body["error"]
    return body["error"]


def pages(api, path, **query):
    """Each page's items."""
    query_text = "&".join(f"{name}={value}" for name, value in query.items())
    cursor = ""
    while cursor is not None:
        page = api.get(f"{path}?{query_text}&cursor={cursor}").expect(200)
        yield page["data"]
        cursor = page["next_cursor"]
        assert cursor is None or re.fullmatch(r"pc1_[\w-]+\.[\w-]+", cursor)


def make_command(sandbox, script, headers=None, **body):
    """A shell script's command, not yet started."""
    body = {"command": ["sh", "-c", script], **body}
    return sandbox.api.post(f"{sandbox.path}/commands", body, headers=headers).expect(201)


def token_header(session):
    return {"Authorization": f"Bearer {session['attach']['token']}"}


def follow(api, session, last_event_id=None):
    headers = {**token_header(session), "Last-Event-ID": last_event_id}
    return api.events(session["attach"]["events_url"], headers=headers)


class Socket:
    """A WebSocket to a session, for a `with`. Options are those of websockets' `connect`."""

    def __init__(self, api, session, **options):
        url = api.url.replace("http", "ws", 1) + session["attach"]["url"]
        options = options or {"additional_headers": token_header(session)}
        self._opening = connect(url, max_size=None, open_timeout=DEADLINE_SECONDS, **options)
        self.output = b""

    def send(self, frame_type, **fields):
        self.connection.send(json.dumps({"type": frame_type, **fields}))

    def write(self, data, seq=0):
        self.send("input", seq=seq, data_base64=base64.b64encode(data).decode())

    def receive(self):
        frame = json.loads(self.connection.recv(DEADLINE_SECONDS))
        if frame["type"] == "stdout":
            self.output += base64.b64decode(frame["data_base64"], validate=True)
        return frame

    def until(self, frame_type):
        """The next frame of that type."""
        while (frame := self.receive())["type"] != frame_type:
            assert frame["type"] != "closed", f"closed before `{frame_type}`: {self.output[-200:]}"
        return conforms(frame, "ServerFrame")

    def until_output(self, text):
        while text not in self.output:
            self.until("stdout")

    def __enter__(self):
        self.connection = self._opening.__enter__()
        return self

    def __exit__(self, *_):
        self.connection.close()
