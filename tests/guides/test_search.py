import json
import shutil
import socket

import pytest

from tests.support.guides import Guide
from tests.support.harness import wait_for


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_search_over_my_sites(web, tmp_path):
    www, docs, blog = web.site(), web.site(), web.site()
    www.add_page("/", "Welcome to the walrus company")
    docs.add_page("/", "The manual", links=["/install"])
    docs.add_page("/install", "How to install the pump", title="Installing")
    blog.add_page("/", "A post about penguins")
    with socket.socket() as probe:
        probe.bind(("127.0.22.1", 0))
        listen = f"127.0.22.1:{probe.getsockname()[1]}"
    places = {
        "https://www.example.org": www.origin,
        "https://docs.example.org": docs.origin,
        "https://blog.example.org": blog.origin,
        "docs.example.org": docs.address,
        "127.0.0.1:8080": listen,
    }
    with Guide("search.md", tmp_path, places) as guide:

        def found(word):
            answer = guide.shell(f"curl -s 'http://{listen}/search.json?exact=1&q={word}'")
            return [hit["url"] for hit in json.loads(answer).get("hits", [])]

        assert "Fetched 3 pages" in guide.run("Crawl")
        assert docs.url("/install") in guide.run("Search")
        assert docs.url("/install") in guide.run("Serve the search page")
        assert found("walrus") == [www.url("/")]

        docs.add_page("/install", "How to install the turbine", title="Installing")
        guide.run("Keep it fresh")
        wait_for(lambda: found("turbine") == [docs.url("/install")])

        listed = guide.run("Add or remove a site")
        assert blog.origin in listed and www.origin not in listed
        wait_for(lambda: found("penguins") and not found("walrus"))
        assert "stopped" in guide.run("Stop")
