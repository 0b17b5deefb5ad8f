"""The store of secrets. test_policy_lifecycle.py shows them in use."""

import hashlib
import json

import pytest

from cli_tools import fail, succeed
from native import pages
from policy_tools import allowing, files_that_hold, new_tenant, put_secret, sending, set_policy


@pytest.fixture
def member(api):
    return new_tenant(api, "admin")[1]


def test_versions(member):
    body = {"name": "GitHub", "value": "one", "hosts": ["API.a.test."], "metadata": {"a": "b"}}
    first = member.post("/v1/secrets", body).expect(201)
    assert (first["name"], first["version"], first["hosts"]) == ("github", 1, ["api.a.test"])
    member.post("/v1/secrets", body).expect(409)

    second = put_secret(member, first["id"], "two")
    assert second == {**first, "version": 2, "updated_at": second["updated_at"]}
    assert member.get("/v1/secrets/GITHUB").expect(200) == second
    assert put_secret(member, "github", "three", hosts=[])["hosts"] == []

    member.delete("/v1/secrets/github").expect(200)
    member.get(f"/v1/secrets/{first['id']}").expect(404)
    member.request("PUT", f"/v1/secrets/{first['id']}", {"value": "four"}).expect(404)


def test_a_repeat_makes_no_new_version(member):
    once = {"Idempotency-Key": "rotation"}

    def rotate(value):
        return member.request("PUT", "/v1/secrets/key", {"value": value}, headers=once)

    assert rotate("one").expect(200)["version"] == 1
    put_secret(member, "key", "two")
    assert rotate("one").expect(200)["version"] == 2
    rotate("other").expect(409)


def test_pages(member):
    for name in "cadb":
        put_secret(member, name, "a value")
    listed = [[one["name"] for one in page] for page in pages(member, "/v1/secrets", limit=3)]
    assert listed == [["a", "b", "c"], ["d"]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "hunter2 is my key"}, "a secret's name"),
        ({"name": "sec_1"}, "sec_"),
        ({"name": "inline:0"}, "a secret's name"),
        ({"value": None}, "value is required"),
        ({"value": ""}, "empty"),
        ({"value": "hunter2\nmore"}, "line break"),
        ({"value": "hunter2" * 3000}, "16384"),
        ({"host": ["a.test"]}, "did you mean 'hosts'"),
        ({"hosts": ["*"]}, "not a name"),
        ({"hosts": ["https://a.test"]}, "not a name"),
        ({"hosts": [f"h{n}.test" for n in range(65)]}, "hosts"),
    ],
)
def test_a_bad_secret_is_refused_and_not_quoted(api, fields, cause):
    answer = api.post("/v1/secrets", {"name": "bad", "value": "hunter2", **fields})
    assert cause in answer.expect(400)["message"]
    assert b"hunter2" not in answer.body


def test_broken_json_is_not_quoted(api):
    answer = api.post("/v1/secrets", data=b'{"name": "bad", "value": "hunter2')
    assert answer.status == 400
    assert b"hunter2" not in answer.body


def test_a_value_is_nowhere_to_be_read(cluster, member):
    value = "a-value-that-must-not-be-found"
    body = {"name": "key", "value": value}
    answers = [member.post("/v1/secrets", body, headers={"Idempotency-Key": "once"})]
    paths = ["/v1/secrets", "/v1/secrets/key", "/secrets", "/secrets/key", "/v1/audit"]
    answers += [member.get(path) for path in paths]
    assert [answer.status for answer in answers] == [201, *[200] * len(paths)]
    assert not any(value.encode() in answer.body for answer in answers)
    assert files_that_hold(cluster, answers[0].json["id"]) != []
    assert files_that_hold(cluster, value) == []

    # Nor can a guess be checked against the fingerprint of the request.
    guess = f"/v1/secrets {json.dumps(body, separators=(',', ':'))}"
    assert files_that_hold(cluster, hashlib.sha256(guess.encode()).hexdigest()) == []
    key_file = cluster.data_dir / "secrets-key"
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert files_that_hold(cluster, key_file.read_text().strip()) == []


def test_credential_references(api, member):
    path = "/v1/credential-references"
    aws = {"provider": "aws_secrets_manager", "request_id": "r", "secret_arn": "arn:aws:x"}
    assert "aws_secrets_manager" in member.post(path, aws).expect(422)["message"]
    wish = {"provider": "warren", "request_id": "r", "secret_name": "one"}
    member.post(path, wish).expect(422)
    for name in ("one", "two"):
        put_secret(member, name, "a value")
    made = member.post(path, wish).expect(201)
    assert member.post(path, wish).expect(201) == made
    member.post(path, {**wish, "secret_name": "two"}).expect(409)

    policy = allowing("a.test", network_credential_rules=[sending("a.test", **made)])
    api.post("/v1/sandboxes", {"template": "base", "network_policy": policy}).expect(400)
    with member.create(network_policy=policy) as sandbox:
        member.delete(f"{path}/{made['credential_reference_id']}").expect(412)
        set_policy(sandbox, None)
        member.delete(f"{path}/{made['credential_reference_id']}").expect(204)


def test_the_command_takes_no_value_as_an_argument(cluster, tmp_path):
    for arguments in (["key", "hunter2"], ["key=hunter2"]):
        message = fail(cluster, "secret", "set", *arguments)
        assert "--from-env" in message
        assert "hunter2" not in message
    assert "hunter2" not in fail(cluster, "run", "--secret", "KEY=hunter2", "true")
    assert "no such variable" in fail(cluster, "secret", "set", "key", "--from-env", "UNSET")

    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfa value\r\n")
    succeed(cluster, "secret", "set", "typed", "--from-file", tmp_path / "key")
    assert "typed@HOST" in fail(cluster, "run", "--secret", "typed", "true")
    succeed(cluster, "secret", "set", "typed", "--from-env", "WARREN_URL", "--host", "a.test")
    rows = [line.split()[:3] for line in succeed(cluster, "secret", "ls").splitlines()]
    assert ["typed", "2", "a.test"] in rows
    succeed(cluster, "secret", "rm", "typed")
