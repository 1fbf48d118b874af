import pytest

from crawlerd.operations.table import Search
from tests.support.sim import Sim, url_of
from tests.support.web import Reply


class Library:
    """A simulated crawl with a real index. A page's name is its host's first label."""

    def __init__(self, directory):
        self.sim = Sim(directory)
        self.sim.real_index = True
        self.sim.open()

    def add(self, name, text, title="", lang="en", head="", footer=""):
        body = f"<main><p>{text}</p></main><footer>{footer}</footer>"
        page = f"<!doctype html><html lang={lang}><meta charset=utf-8><title>{title}</title>{head}{body}"
        self.sim.pages[url_of(name)] = Reply(page)
        self.sim.inject(name)

    def crawl(self, **pages):
        for name, text in pages.items():
            self.add(name, text)
        self.sim.crawl()
        return self

    def search(self, query, **options):
        return Search(query, **options).run(self.sim.reads)

    def found(self, query, **options):
        urls = [hit.url for hit in self.search(query, **options).hits]
        return [url.removeprefix("http://").removesuffix(".test/") for url in urls]


@pytest.fixture
def library(tmp_path):
    made = Library(tmp_path / "crawl")
    yield made
    made.sim.close()


@pytest.fixture(scope="module")
def shared_library(tmp_path_factory):
    """For the tests of one module that only read it."""
    made = Library(tmp_path_factory.mktemp("library") / "crawl")
    yield made
    made.sim.close()
