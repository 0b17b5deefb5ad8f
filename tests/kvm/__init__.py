"""A KVM host for machines that have none.

QEMU's emulator implements AMD's virtualisation, so a machine that it emulates can run Linux's real
KVM, with cgroup v2, tun and nftables. It has no network card.

    with EmulatedHost(folder, Machine()) as host:
        status, output = host.run("warren doctor")

    with EmulatedHost(folder, Machine(root=debian, init="/sbin/init")) as host:
        status, output = host.run("systemctl is-system-running --wait")

    machine.py    starts and stops it
    shares.py     lends it folders of this machine, read-only
    commands.py   runs a command in it
    boot, serve   its first process, and the other end of commands.py
    short-set     what `make test-kvm` runs unless it is given ARGS
"""

from .commands import run_command
from .machine import EmulatedHost, Machine

__all__ = ["EmulatedHost", "Machine", "run_command"]
