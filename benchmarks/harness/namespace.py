"""A network of loopback alone. Ray dials a public address to find its own, so it runs only in one of these."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from functools import cache

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_SIOCSIFFLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49


def is_inside() -> bool:
    return os.environ.get("IN_LOOPBACK_NAMESPACE") == "1"


@cache
def prefix() -> list[str] | None:
    """What to put before a command to run it there. None if this machine allows no namespace."""
    for options in ([], ["--map-root-user"]):
        command = [*_UNSHARE, *options, sys.executable, __file__]
        try:
            if not subprocess.run([*command, "true"], capture_output=True).returncode:
                return command
        except FileNotFoundError:
            break
    return None


def _be_init(command: list[str]) -> int:
    """As process 1 it inherits every orphan, and its end kills all that are left."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP_LOOPBACK_RUNNING))
    child = os.posix_spawnp(command[0], command, os.environ | {"IN_LOOPBACK_NAMESPACE": "1"})
    while True:
        pid, status = os.wait()
        if pid == child:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_be_init(sys.argv[1:]))
