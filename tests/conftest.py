import gc
import os
import shutil
from contextlib import ExitStack

import pytest
import trustme
import uvloop
from hypothesis import HealthCheck, settings

from crawlerd.util.child import ChildProcess
from tests.support import forked
from tests.support.harness import Crawler
from tests.support.sim import Sim
from tests.support.web import Web

# Each test of a module that imports one of these is slow.
_SLOW_IMPORTS = {"DokuWiki", "MediaWiki", "need_model"}
_MEMORY_FOLDER = "/dev/shm"
_MIN_FREE_BYTES = 4 << 30

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    # No test trusts the system's authorities, and loading them would cost more than a small crawl does.
    files = ExitStack()
    config.add_cleanup(files.close)
    os.environ["SSL_CERT_FILE"] = files.enter_context(trustme.CA().cert_pem.tempfile())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each fresh interpreter compiles the package again.
    if os.access(_MEMORY_FOLDER, os.W_OK) and shutil.disk_usage(_MEMORY_FOLDER).free > _MIN_FREE_BYTES:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _MEMORY_FOLDER)  # A sync costs nothing there.
    forked.server = forked.Server()
    ChildProcess.popen = forked.popen
    gc.set_threshold(50_000)


def pytest_itemcollected(item):
    # A test that runs with one shard and with several is quick only with one.
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    has_several_shards = parameters.get("shards", 1) not in (0, 1)
    if has_several_shards or not _SLOW_IMPORTS.isdisjoint(vars(item.module)):
        item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()


def pytest_asyncio_loop_factories(config, item):
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
def web():
    web = Web()
    yield web
    web.close()


@pytest.fixture
def site(web):
    return web.site()


@pytest.fixture
def crawler(tmp_path, web):
    forked.server.start()  # Otherwise its start would hold up a daemon's event loop.
    crawler = Crawler(tmp_path / "crawl", web)
    yield crawler
    crawler.close()


@pytest.fixture
def sim(tmp_path):
    sim = Sim(tmp_path / "crawl")
    yield sim
    sim.close()
