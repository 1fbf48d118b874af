import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.harness import ROOT, eventually


def test_systemd_hears_ready_watchdog_and_stopping(crawler, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0crawlerd-test-{os.getpid()}")
        systemd.settimeout(30)
        crawler.env = {"NOTIFY_SOCKET": f"@crawlerd-test-{os.getpid()}", "WATCHDOG_USEC": "400000"}

        def hear(field):
            while field not in systemd.recv(4096).decode().split("\n"):
                pass

        process = crawler.start("run")
        assert systemd.recv(4096) == b"READY=1"
        assert crawler.status()["state"] == "running"
        hear("WATCHDOG=1")
        process.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")
        hear("WATCHDOG=1")
        process.terminate()
        hear("STOPPING=1")
    assert process.wait(30) == 0


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "crawlerd.service"
    text = (ROOT / "systemd" / "crawlerd.service").read_text()
    unit.write_text(text.replace("/opt/crawlerd/bin", str(Path(sys.executable).parent)))
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=15"]):
        result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


async def test_the_watchdog_starves_while_the_update_thread_is_stuck(crawler, monkeypatch):
    fed, stuck = [], threading.Event()
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    monkeypatch.setattr(
        "crawlerd.daemon.service.notify", lambda *fields: fed.extend(f for f in fields if f == "WATCHDOG=1")
    )
    async with crawler.running() as daemon:
        await eventually(lambda: fed)
        daemon.engine.update.call(stuck.wait)
        await eventually(lambda: daemon.engine.update.busy_since)
        await asyncio.sleep(0.2)
        fed.clear()
        await asyncio.sleep(0.5)
        starved = not fed
        stuck.set()
        await eventually(lambda: fed)
    assert starved
