"""One tenant's slow receiver does not hold up another's webhooks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import wait_until
from template_tools import new_tenant

BACKLOG = 300  # more than the broker delivers at once


class Receiver(ThreadingHTTPServer):
    """It answers `/slow` only once `released` is set."""

    request_queue_size = BACKLOG

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.released = threading.Event()
        self.bodies = {"/slow": set(), "/prompt": set()}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies[self.path].add(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/slow":
            self.server.released.wait()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def end_jobs(operator, count, webhook):
    """The quota keeps them queued, so that they end without a VM."""
    tenant = new_tenant(operator, memory_mib=256)
    jobs = [{"command": ["true"], "webhook": webhook}] * count
    for job_id in tenant.post("/v1/jobs:batch", {"jobs": jobs}).expect(202)["job_ids"]:
        tenant.post(f"/v1/jobs/{job_id}:cancel").expect(200)


@pytest.mark.slow
def test_a_backlog_of_slow_webhooks_is_its_tenants_alone(make_cluster):
    api = make_cluster("--webhook-allow=127.0.0.1/32", pool=0).api
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{receiver.server_port}"
        try:
            end_jobs(api, BACKLOG, f"{url}/slow")
            end_jobs(api, 1, f"{url}/prompt")
            wait_until(lambda: receiver.bodies["/prompt"], "the other tenant's webhook")
            assert len(receiver.bodies["/slow"]) < BACKLOG
            receiver.released.set()
            wait_until(lambda: len(receiver.bodies["/slow"]) == BACKLOG, "the whole backlog")
        finally:
            receiver.released.set()
            receiver.shutdown()
