"""Debian's documentation sites, served by a private nginx. Each host has its own loopback address."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.access_log import LOG_FORMAT, AccessLog
from benchmarks.errors import BenchmarkError


@dataclass(frozen=True, slots=True)
class Site:
    name: str
    package: str
    root: Path
    front_page: str = "/index.html"


PYTHON = Site("python", "python3.11-doc", Path("/usr/share/doc/python3.11/html"))
POSTGRESQL = Site("postgresql", "postgresql-doc-15", Path("/usr/share/doc/postgresql-doc-15/html"))
GIT = Site("git", "git-doc", Path("/usr/share/doc/git-doc"), "/git.html")
SITES = (PYTHON, POSTGRESQL, GIT)


@dataclass(frozen=True, slots=True)
class Host:
    site: Site
    mirror: int  # From 0.
    address: str
    port: int

    def url(self, path: str) -> str:
        return f"http://{self.address}:{self.port}{path}"

    @property
    def seed(self) -> str:
        return self.url(self.site.front_page)


@dataclass(frozen=True, slots=True)
class Served:
    hosts: list[Host]
    log: AccessLog

    @property
    def seeds(self) -> list[str]:
        return [host.seed for host in self.hosts]


_CONFIG = """
daemon off;
worker_processes 1;
worker_rlimit_nofile 16384;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
    types {{ text/html html; text/plain txt py; text/css css; image/png png; image/svg+xml svg; }}
    default_type application/octet-stream;
    log_format timed '{log_format}';
    access_log access.log timed;
    log_not_found off;
    sendfile on;
    tcp_nopush on;
    keepalive_requests 1000000;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
{servers}
}}
"""


@contextmanager
def serve(
    mirrors: int = 1, sites: Sequence[Site] = SITES, robots: Callable[[Host], str | None] | None = None
) -> Iterator[Served]:
    """Serve `mirrors` copies of each site. `robots` gives a host's robots.txt; without one it is a 404."""
    nginx = find_nginx()
    missing = [site.package for site in sites if not (site.root / site.front_page[1:]).is_file()]
    if nginx is None or missing:
        packages = " ".join(missing if nginx else ["nginx", *missing])
        raise BenchmarkError(f"the benchmark sites need more packages: sudo apt-get install {packages}")
    copies = [(site, mirror) for mirror in range(mirrors) for site in sites]
    hosts = [_host(site, mirror, number) for number, (site, mirror) in enumerate(copies)]
    with tempfile.TemporaryDirectory(prefix="bench-nginx-") as folder:
        prefix = Path(folder)
        prefix.chmod(0o755)  # Under root, the worker runs as nobody.
        servers = "\n".join(_server(host, robots(host) if robots else None, prefix) for host in hosts)
        (prefix / "nginx.conf").write_text(_CONFIG.format(log_format=LOG_FORMAT, servers=servers))
        process = subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        try:
            _wait_until_listening(process, prefix)
            yield Served(hosts, AccessLog(prefix / "access.log"))
        finally:
            process.terminate()
            process.wait()


def find_nginx() -> str | None:
    return shutil.which("nginx", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")


def _host(site: Site, mirror: int, number: int) -> Host:
    address = f"127.0.{1 + number // 250}.{1 + number % 250}"
    with socket.socket() as probe:
        probe.bind((address, 0))
        return Host(site, mirror, address, probe.getsockname()[1])


def _server(host: Host, robots: str | None, prefix: Path) -> str:
    location = ""
    if robots is not None:
        file = prefix / f"robots-{host.address}.txt"
        file.write_text(robots)
        file.chmod(0o644)
        location = f'location = /robots.txt {{ alias "{file}"; }}'
    return f'    server {{ listen {host.address}:{host.port}; root "{host.site.root}"; {location} }}'


def _wait_until_listening(process: subprocess.Popen[bytes], prefix: Path) -> None:
    give_up = time.monotonic() + 10
    while not (prefix / "nginx.pid").exists():  # nginx writes it once every socket is open.
        if process.poll() is not None or time.monotonic() > give_up:
            raise BenchmarkError("nginx did not start; its reason, if it gave one, is above")
        time.sleep(0.01)
