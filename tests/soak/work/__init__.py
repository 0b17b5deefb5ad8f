"""The scenarios, each with how often it is chosen."""

from ..turn import Scenario
from . import abandoned, commands, e2b, files, jobs, lifecycle, network, ports, templates

# These use one running sandbox, and leave it as it was.
INSIDE: dict[Scenario, float] = {
    commands.exec_with_input: 6,
    commands.stream_output: 6,
    commands.talk_over_websocket: 3,
    commands.kill_process: 2,
    files.transfer: 5,
    files.append: 3,
    files.archive: 2,
    files.watch: 2,
    ports.by_http: 4,
    ports.by_tcp: 3,
    e2b.use_envd: 4,
    network.use_secret: 2,
    abandoned.half_a_request: 3,
    abandoned.half_an_upload: 3,
    abandoned.unread_download: 3,
    abandoned.unwanted_exec: 2,
}

# These make their own.
OUTSIDE: dict[Scenario, float] = {
    lifecycle.create_and_list: 6,
    lifecycle.pause: 4,
    lifecycle.suspend: 4,
    lifecycle.fork: 2,
    lifecycle.snapshot: 2,
    lifecycle.expire: 2,
    lifecycle.delete_at_once: 2,
    e2b.live_and_die: 3,
    jobs.run_job: 5,
    jobs.cancel_batch: 2,
    templates.build: 0.5,
}
