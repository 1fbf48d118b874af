"""A crawl with semantic search, and a small site whose pages share no subject."""

import os
from contextlib import closing

import pytest

from crawlerd.search.semantic.extra import semantic_is_installed
from crawlerd.settings.schema import Search

PAGES = {
    "/car": ("Automobile repair", "A mechanic replaces worn brake pads and changes the engine oil."),
    "/bread": (
        "Sourdough",
        "Mix flour, water and salt. Let the dough rise overnight, then bake it in a hot oven.",
    ),
    "/stars": ("Astronomy", "A telescope shows distant galaxies, and the moons that orbit Jupiter."),
    "/flu": ("Influenza", "The virus causes fever and cough. A physician may prescribe rest and fluids."),
}


def _unavailable(reason):
    """.ci/run sets the variable, so that these tests cannot skip there."""
    if os.environ.get("CRAWLERD_TEST_SEMANTIC"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def need_extra():
    if not semantic_is_installed():
        _unavailable("the extra `semantic` is not installed")


def need_model():
    """The default model, if it has been fetched. No test fetches it."""
    need_extra()
    from crawlerd.search.semantic.model import load_model
    from crawlerd.search.semantic.model_files import cached_model

    if cached_model(Search().model) is None:
        _unavailable("the default model has not been fetched; see docs/semantic.md")
    return load_model(Search().model)


def add_pages(crawler, site):
    """Switches semantic search on, and returns the pages' URLs."""
    need_model()
    crawler.settings["search.semantic"] = True
    return [site.add_page(path, text, title=title) for path, (title, text) in PAGES.items()]


def found_by_meaning(crawler, query):
    """The URLs of the hits, with semantic search on."""
    (crawler.directory / "crawlerd.toml").write_text("search.semantic = true")
    with crawler.open() as crawl:
        return [hit.url for hit in crawl.search(query)]


def embedded_urls(directory):
    from crawlerd.search.semantic.vectors import FILE_NAME, VectorStore

    urls = []
    for file in directory.rglob(FILE_NAME):
        with closing(VectorStore(file.parent)) as store:
            urls += [url for url, _, passages in store.embedded_pages() if passages]
    return sorted(urls)
