"""What test_openapi.py adds to schemathesis: requests for things that exist, and one more check."""

import itertools
import json
import os
import re
import zlib

import schemathesis

from harness.images import file, tar

SUBJECTS = json.loads(os.environ["TEST_SUBJECTS"])
NUMBERS = itertools.count()

# These would change or end the sandbox that the other routes need running.
LIFECYCLE = re.compile(r"/v1/sandboxes/\{sandbox_id\}(:\w+|/snapshots.*)?")
# Why a request that fits the description may still get 400.
EXCUSES = [
    # The description's first words say these of every request.
    "NUL",
    "too big (negative )?integer",
    # A schema counts characters, and cannot add up the sizes of several strings.
    r"(longer than|shorter than|at most|may have|1 to) \d+ bytes",
    # It depends on what exists, or on the date.
    "is a directory|not a directory|does not exist in the sandbox|cannot start in the folder",
    "names no profile|there is no profile",
    "cursor`? (must be|is not)|there is no condition set|usage by day|must be a date",
    # It compares two values, or does arithmetic.
    "whole number of seconds|is longer than \\d+ seconds|may be at most 7d|each stage must",
    "the period ends before|the body's SHA-256|has methods already|cannot be enforced",
    "one item for each child",
    # It has a grammar of its own: a Dockerfile, JSON in a header, or a part of a rule.
    "the Dockerfile",
    "the header Warren-Sandbox|is not a name|must be like|is not a port|the path `",
    "an exemption has a host|a credential's host|address must be a SOCKS5",
    # The description says that these routes always refuse, or need what is not sent here.
    "are not supported|this takes a WebSocket handshake|not an attach token|needs a Content-Length",
]


def subject_for(case, parameter):
    path = case.operation.path
    if parameter == "sandbox_id" and LIFECYCLE.fullmatch(path):
        is_harmless = case.operation.method.upper() in ("GET", "POST") and "timeout" not in path
        return SUBJECTS["asleep" if is_harmless else "doomed"]
    if parameter == "name":
        collection = path.split("/")[2]
        # The others would take the only host away.
        is_harmless = collection != "nodes" or not re.search(":(cordon|drain|evacuate)", path)
        return SUBJECTS[collection] if is_harmless else "absent"
    return SUBJECTS.get(parameter)


def keep_webhooks_at_home(value):
    """A job that ends calls its webhook, so none may name a host that is not the test's."""
    if isinstance(value, list):
        for item in value:
            keep_webhooks_at_home(item)
    elif isinstance(value, dict):
        webhook = value.get("webhook")
        if isinstance(webhook, str):
            value["webhook"] = SUBJECTS["webhook"]
        elif isinstance(webhook, dict) and isinstance(webhook.get("url"), str):
            webhook["url"] = SUBJECTS["webhook"]
        keep_webhooks_at_home(value.get("jobs"))


@schemathesis.hook
def before_call(context, case, **_):
    """One request in eight keeps the ids that were made up for it."""
    keep_webhooks_at_home(case.body)
    if len((case.headers or {}).get("Idempotency-Key") or "") in range(1, 1000):
        case.headers["Idempotency-Key"] += str(next(NUMBERS))  # or most would be repeats
    drawn = repr((case.path_parameters, case.query, case.body)).encode(errors="replace")
    # Made-up ids are also taken from earlier answers, and these could be the test's own.
    is_vital = case.operation.path.startswith(("/v1/keys/", "/v1/nodes/", "/v1/tenants/"))
    if zlib.crc32(drawn) % 8 == 0 and not is_vital:
        return
    for parameter in list(case.path_parameters or {}):
        if subject := subject_for(case, parameter):
            case.path_parameters[parameter] = subject


@schemathesis.serializer("application/x-tar")
def as_archive(context, value):
    return tar(file("drawn", repr(value).encode()))


def is_excused(message):
    return any(re.search(excuse, message) for excuse in EXCUSES)


@schemathesis.check
def valid_input_is_not_refused(context, response, case):
    if response.status_code in (400, 413) and case.meta.generation.mode.is_positive:
        answer = response.json()
        message = answer.get("error", answer)["message"]
        assert is_excused(message), f"the description allows this, but: {message}"
