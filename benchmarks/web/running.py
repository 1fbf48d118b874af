"""Starting and stopping a generated web."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from benchmarks.errors import BenchmarkError
from benchmarks.web.log import Log
from benchmarks.web.pages import Pages
from benchmarks.web.spec import DOMAIN, NETWORK, Spec


@dataclass(frozen=True, slots=True)
class Web:
    spec: Spec
    pages: Pages
    log: Log
    settings: list[str]  # What crawlerd needs to reach it, and no other resolver. Each is "key=value".
    started: float
    process: psutil.Process

    @property
    def seeds(self) -> list[str]:
        return [self.pages.url(host) for host in range(self.spec.hosts)]

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.started

    @property
    def cpu_s(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))


@contextmanager
def serve_web(spec: Spec) -> Iterator[Web]:
    with tempfile.TemporaryDirectory(prefix="bench-web-") as temporary:
        folder = Path(temporary)
        (folder / "spec.json").write_bytes(msgspec.json.encode(spec))
        settings = [f"fetch.allow_networks={NETWORK}"]
        if spec.tls:
            settings.append(f"fetch.ca_file={_issue_certificate(folder)}")
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.web.server", temporary],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends it.
        ) as process:
            try:
                ready = json.loads(_exchange(process, b""))
                settings.append(f"fetch.nameservers=127.0.0.1:{ready['dns_port']}")
                log = Log(folder / "log", lambda: _exchange(process, b"\n"))
                pages = Pages(spec, ready["port"])
                yield Web(spec, pages, log, settings, ready["started"], psutil.Process(process.pid))
            finally:
                process.kill()


def _exchange(process: subprocess.Popen[bytes], line: bytes) -> bytes:
    assert process.stdin and process.stdout
    if process.poll() is None:
        process.stdin.write(line)
        if answer := process.stdout.readline():
            return answer
    raise BenchmarkError("the generated web's server has ended; its reason, if it gave one, is above")


def _issue_certificate(folder: Path) -> Path:
    """Writes server.pem, and returns the file of the authority that signed it."""
    try:
        import trustme
    except ModuleNotFoundError:
        raise BenchmarkError("a web with TLS needs trustme: pip install trustme") from None
    authority = trustme.CA()
    authority.issue_cert(f"*.{DOMAIN}").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return folder / "ca.pem"
