"""Finding a sandbox's VMM on the host."""

import os
from pathlib import Path

from harness.host import is_host_root, vmms_using

CGROUPS = Path("/sys/fs/cgroup")
IS_ROOT = is_host_root()
HAS_CGROUPS = IS_ROOT and os.access(CGROUPS / "cgroup.subtree_control", os.W_OK)


def folder_of(cluster, sandbox):
    claims = cluster.data_dir.glob("workers/*/vms/*/claim")
    (folder,) = [claim.parent for claim in claims if sandbox.id.encode() in claim.read_bytes()]
    return folder


def vmm_of(cluster, sandbox):
    """Its pid."""
    (pid,) = vmms_using(folder_of(cluster, sandbox))
    return pid


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def cgroup_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().strip().removeprefix("0::/")
