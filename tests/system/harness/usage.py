"""What a process has used."""

import ctypes
import time


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in the kernel and out of it."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)
