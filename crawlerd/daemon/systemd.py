"""systemd's notification protocol: sd_notify(3)."""

import os
import socket
from contextlib import suppress


def notify(*fields: str) -> None:
    """Does nothing unless systemd is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with (
            suppress(OSError),
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as channel,
        ):
            channel.sendto("\n".join(fields).encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_period_s() -> float | None:
    period = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(period) / 1e6 if ours and period.isdigit() and int(period) else None
