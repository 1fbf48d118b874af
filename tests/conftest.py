import pytest
import uvloop
from hypothesis import HealthCheck, settings

from tests.support.harness import Crawler
from tests.support.sim import Sim
from tests.support.web import Web

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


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
    crawler = Crawler(tmp_path / "crawl", web)
    yield crawler
    crawler.close()


@pytest.fixture
def sim(tmp_path):
    sim = Sim(tmp_path / "crawl")
    yield sim
    sim.close()
