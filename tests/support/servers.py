"""Real Solr and OpenSearch servers on loopback. `.ci/install-servers` puts them where this looks."""

import fcntl
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.harness import wait_for

INSTALLED = Path(os.environ.get("CRAWLERD_TEST_SERVERS", f"/var/tmp/crawlerd-servers-{os.getuid()}"))
_QUICK_JAVA = "-XX:TieredStopAtLevel=1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class JavaServer:
    def __init__(self, program, home):
        self.program, self.home, self.port = program, home, free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.path = None  # Of the core or index that the present test has.
        self._indexes_made = 0

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @contextmanager
    def new_index(self):
        """An empty core or index with the default schema, for one test."""
        if not self.is_running:
            self.start()
        self._indexes_made += 1
        self._create(f"crawl{self._indexes_made}")
        yield self
        if self.is_running:
            self._drop()

    def ask(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            data = None if body is None else json.dumps(body)
            connection.request(method, path, data, {"Content-Type": "application/json"})
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise ConnectionError(f"HTTP {response.status}: {text[:500]}")
        return json.loads(text)

    def _launch(self, line, env, ready_path, **popen):
        with (self.home / "output").open("w") as output:
            self.process = subprocess.Popen(
                line, env=os.environ | env, stdout=output, stderr=output, start_new_session=True, **popen
            )

        def is_ready():
            assert self.process.poll() is None, (self.home / "output").read_text()[-3000:]
            try:
                return self.ask("GET", ready_path)
            except (OSError, http.client.HTTPException):
                return False

        wait_for(is_ready, 120)

    def kill(self):
        if self.is_running:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Solr(JavaServer):
    name = "solr"
    package = "apache-solr"

    def _create(self, name):
        shutil.copytree(self.program / "server/solr/configsets/_default", self.home / name)
        self.ask("GET", f"/solr/admin/cores?action=CREATE&name={name}")
        self.path = f"/solr/{name}"

    def _drop(self):
        name = self.path.removeprefix("/solr/")
        self.ask("GET", f"/solr/admin/cores?action=UNLOAD&core={name}&deleteInstanceDir=true")

    def start(self):
        env = dict.fromkeys(("SOLR_JETTY_HOST", "SOLR_HOST"), "127.0.0.1")
        env |= dict.fromkeys(("SOLR_LOGS_DIR", "SOLR_PID_DIR"), str(self.home))
        env |= {"SOLR_OPTS": _QUICK_JAVA, "STOP_PORT": str(free_port())}
        line = [self.program / "bin/solr", "start", "-f", "-p", str(self.port), "-m", "256m", "--force"]
        ready_path = f"{self.path}/select?q=*:*" if self.path else "/solr/admin/cores"
        self._launch([*line, "--solr-home", self.home], env, ready_path)

    def documents(self):
        return {
            doc["id"]: doc
            for doc in self.ask("GET", f"{self.path}/select?q=*:*&rows=5000")["response"]["docs"]
        }

    def put(self, doc):
        self.ask("POST", f"{self.path}/update?commit=true", [doc])

    def empty(self):
        self.ask("POST", f"{self.path}/update?commit=true", {"delete": {"query": "*:*"}})

    def make_numeric(self, field):
        known = any(each["name"] == field for each in self.ask("GET", f"{self.path}/schema/fields")["fields"])
        change = {"replace-field" if known else "add-field": {"name": field, "type": "plong"}}
        self.ask("POST", f"{self.path}/schema", change)

    def make_misfit(self):
        self.make_numeric("digest")
        return self.origin + self.path


class OpenSearch(JavaServer):
    name = "opensearch"
    package = "opensearch"

    def _create(self, name):
        self.path = f"/{name}"  # The writer makes the index.

    def _drop(self):
        self.ask("DELETE", f"{self.path}?ignore_unavailable=true")

    def ids(self):
        """Unlike `documents`, this needs no `_source`."""
        hits = self.ask("GET", f"{self.path}/_search?size=5000&_source=false")["hits"]["hits"]
        return {hit["_id"] for hit in hits}

    def start(self):
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        if not (config := self.home / "config").exists():
            shutil.copytree(self.program / "config", config)
            (config / "jvm.options").write_text(f"-Xms256m\n-Xmx256m\n{_QUICK_JAVA}\n-XX:+UseSerialGC\n")
            for path in [self.home, *self.home.rglob("*")] if user else ():
                shutil.chown(path, **user)
        env = {
            "OPENSEARCH_JAVA_HOME": str(Path(shutil.which("java")).resolve().parents[1]),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(self.home),
        }
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": self.home / "data",
            "path.logs": self.home / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        line = [self.program / "bin/opensearch", *(f"-E{key}={value}" for key, value in settings.items())]
        self._launch(line, env, "/_cluster/health?wait_for_status=yellow", cwd=self.home, **user)

    def documents(self):
        hits = self.ask("GET", f"{self.path}/_search?size=5000&ignore_unavailable=true")["hits"]["hits"]
        return {hit["_source"]["id"]: hit["_source"] for hit in hits}

    def put(self, doc):
        self.ask("POST", f"{self.path}/_doc?refresh=true", doc)

    def empty(self):
        self.ask("DELETE", self.path)

    def make_numeric(self, field):
        self.ask("PUT", f"{self.path}/_mapping", {"properties": {field: {"type": "long"}}})

    def make_misfit(self):
        self.ask("PUT", "/misfit", {"mappings": {"properties": {"digest": {"type": "long"}}}})
        return f"{self.origin}/misfit"


@contextmanager
def running(kind):
    """One server at a time, however many processes run the tests."""
    program = INSTALLED / kind.package / "libexec" / kind.package
    if not (program.exists() and INSTALLED.stat().st_uid in (0, os.getuid()) and shutil.which("java")):
        assert "CRAWLERD_TEST_SERVERS" not in os.environ, f"{program} or java is missing"
        pytest.skip(f"{kind.package} is not installed; .ci/install-servers does that")
    with open(__file__) as lock, tempfile.TemporaryDirectory(prefix=f"crawlerd-{kind.name}-") as home:
        fcntl.flock(lock, fcntl.LOCK_EX)
        server = kind(program, Path(home))
        try:
            yield server
        finally:
            server.kill()
