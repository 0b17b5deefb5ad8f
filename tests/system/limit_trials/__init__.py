"""A trial for each row of docs/limits.md, for test_limits.py. See table.py for how to add one."""

from . import (  # noqa: F401
    agents,
    commands,
    e2b,
    files,
    forwarding,
    gateway,
    hosts,
    jobs,
    policies,
    sandboxes,
    templates,
    tenants,
    traffic,
)
