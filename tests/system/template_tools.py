"""What the tests of templates share."""

import secrets

from harness import Api
from harness.images import Image, busybox_layer, sha256
from native import conforms


def new_name():
    return f"t{secrets.token_hex(4)}"


def new_tenant(operator, **limits):
    """The client of a member of a new tenant."""
    name = new_name()
    operator.request("PUT", f"/v1/tenants/{name}", {"limits": limits}).expect(200)
    return Api(operator.url, operator.post("/v1/keys", {"tenant": name}).expect(201)["secret"])


def upload(api, content):
    return api.request("PUT", f"/v1/uploads/{sha256(content)}", data=content).expect(200)["digest"]


def tiny_archive():
    return Image([(busybox_layer(), "plain")], Env=["PATH=/bin"]).saved()


def submit(api, name, **body):
    return conforms(api.post("/v1/builds", {"name": name, **body}).expect(202), "Build")["id"]


def follow(api, build_id):
    """The build once it has ended, and its log."""
    with api.events(f"/v1/builds/{build_id}/logs") as events:
        *lines, end = events.until("end")
    assert [line.data["id"] for line in lines] == list(range(1, len(lines) + 1))
    return conforms(end.data, "Build"), [line.data["text"] for line in lines]


def await_output(api, build_id, text, after=0):
    """The id of the next line of output that is `text`."""
    with api.events(f"/v1/builds/{build_id}/logs?after={after}") as events:
        for event in events:
            assert event.type == "line", event.data
            if (event.data["type"], event.data["text"]) == ("output", text):
                return event.data["id"]
    raise AssertionError("the log broke off")


def build(api, name, **body):
    """The digest of a build that must succeed."""
    ended, log = follow(api, submit(api, name, **body))
    assert ended["state"] == "succeeded", (ended["error"], log)
    return ended["template_digest"]
