"""`warren job`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

LINES = ['{"command": ["true"], "name": "é"}', "", "  ", '{"command": ["false"]}']


def job(cluster, *arguments, status=0, **options):
    result = cluster.cli("job", *arguments, **options)
    assert result.returncode == status, result
    return result


def test_one_job_from_submit_to_artifacts(cluster, tmp_path):
    script = tmp_path / "work.sh"
    script.write_text("echo out; echo err >&2; mkdir -p r/s; echo kept > 'r/s/a b'")
    flags = ["--input", str(script), "--artifact", "r/**"]
    job_id = job(cluster, "submit", *flags, "sh", "work.sh").stdout.decode().strip()
    logs = job(cluster, "logs", "--follow", job_id)
    assert (logs.stdout, logs.stderr) == (b"out\n", b"err\n")
    assert job(cluster, "wait", job_id).stdout == b"1 succeeded, 0 failed, 0 canceled\n"
    assert json.loads(job(cluster, "inspect", job_id).stdout)["result"]["exit_code"] == 0
    assert job_id.encode() in job(cluster, "ls", "--state", "succeeded").stdout
    assert b"r/s/a b" in job(cluster, "artifacts", job_id).stdout
    assert job(cluster, "artifacts", job_id, "r/s/a b").stdout == b"kept\n"
    job(cluster, "artifacts", job_id, "-o", str(tmp_path / "got"))
    assert (tmp_path / "got/r/s/a b").read_text() == "kept\n"


def test_a_batch_is_awaited_and_its_failures_retried(cluster):
    result = job(cluster, "submit", "-f", "-", "--wait", input="\n".join(LINES).encode(), status=1)
    batch, summary = result.stdout.decode().splitlines()
    assert summary == "1 succeeded, 1 failed, 0 canceled"
    (again,) = job(cluster, "retry", batch).stdout.decode().split()
    job(cluster, "wait", again, status=1)


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-8", "\r"), ("utf-16", "\r\n"), ("utf-16-be", "\n")],
)
def test_files_as_they_are_really_saved(cluster, tmp_path, encoding, newline):
    path = tmp_path / "jobs.jsonl"
    path.write_bytes((newline.join(LINES) + newline).encode(encoding))
    batch = job(cluster, "submit", "--file", str(path)).stdout.decode().strip()
    job(cluster, "cancel", batch)
    listed = json.loads(job(cluster, "ls", "--batch", batch, "--json").stdout)
    assert [(each["command"], each["name"]) for each in listed] == [
        (["false"], None),
        (["true"], "é"),
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"command": ["true"]', b"expected"),
        (b'{"command": ["caf\xe9"]}', b"not UTF-8"),
        (b'{"command": "true"}', b"command"),
        (b'{"command": ["true"], "template": "absent"}', b"no template"),
    ],
)
def test_a_bad_line_after_a_whole_batch_submits_nothing(cluster, tmp_path, bad, cause):
    path = tmp_path / "jobs.jsonl"
    path.write_bytes(b'{"command": ["true"]}\r\n\r\n' * 10500 + bad)
    result = job(cluster, "submit", "-f", str(path), "-l", "test=bad-line", status=125)
    assert b"line 21001: " in result.stderr
    assert cause in result.stderr
    assert job(cluster, "ls", "-q", "-l", "test=bad-line").stdout == b""


def test_a_wait_has_the_server_hold_each_answer(cluster):
    """Nothing else keeps it from asking thousands of times a second."""
    preferences = []

    class Finished(BaseHTTPRequestHandler):
        def do_GET(self):
            preferences.append(self.headers["Prefer"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"state": "succeeded"}')

    with HTTPServer(("127.0.0.1", 0), Finished) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        job(cluster, "wait", "--url", f"http://127.0.0.1:{server.server_port}", "job_1")
    assert preferences == ["wait=1"]
