"""Names the process that holds a lock, for stores and file systems without flock."""

import hashlib
import os
import socket
from pathlib import Path


def _get_pid_scope() -> str:
    """Identify the kernel and PID namespace. Containers can share a host name, but not this."""
    try:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:  # not Linux
        return "host"
    return hashlib.sha256(f"{boot_id}{namespace}".encode()).hexdigest()[:16]


def format_owner_name() -> str:
    """Return this process's name: `pid@hostname@scope`."""
    return f"{os.getpid()}@{socket.gethostname()}@{_get_pid_scope()}"


def is_owner_alive(owner_name: str) -> bool:
    """A process on another host or in another container cannot be probed, and counts as alive."""
    pid, _, host = owner_name.partition("@")
    hostname = socket.gethostname()
    if host not in (f"{hostname}@{_get_pid_scope()}", hostname):  # version 0.1 wrote no scope
        return True
    try:
        os.kill(int(pid), 0)
    except (ProcessLookupError, ValueError):
        return False
    except PermissionError:  # another user's process
        pass
    return True
