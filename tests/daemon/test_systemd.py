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


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_drop_in_for_the_browser_is_valid(tmp_path):
    unit = tmp_path / "crawlerd.service"
    text = "".join((ROOT / "systemd" / name).read_text() for name in ("crawlerd.service", "browser.conf"))
    unit.write_text(text.replace("/opt/crawlerd/bin", str(Path(sys.executable).parent)))
    result = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert str(unit) not in result.stderr  # A line that it cannot read is only a warning.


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


def process_metrics_under(proc_options):
    """What the metrics library finds in a /proc that is mounted as systemd would mount it."""
    program = "from prometheus_client import generate_latest; print(generate_latest().decode())"
    script = f'mount -t proc -o {proc_options} proc /proc && exec "$0" -c "$1"'
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-c", script]
    done = subprocess.run([*command, sys.executable, program], capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"cannot mount a /proc of its own: {done.stderr}")
    return {line.split()[0] for line in done.stdout.splitlines() if line.startswith("process_")}


def test_the_unit_leaves_enough_of_proc_for_the_process_metrics():
    lines = (ROOT / "systemd" / "crawlerd.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    options = f"hidepid={unit['ProtectProc']}" + (",subset=pid" if unit.get("ProcSubset") == "pid" else "")
    assert {"process_cpu_seconds_total", "process_resident_memory_bytes"} <= process_metrics_under(options)
    assert not process_metrics_under(f"{options},subset=pid")
