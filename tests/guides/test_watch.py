import shutil

import pytest

from tests.support.guides import Guide
from tests.support.servers import free_port


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("openssl")), reason="needs curl and openssl")
def test_watch_pages_for_changes(site, tmp_path):
    site.add_page("/", "Welcome", links=["/pricing"])
    pricing = site.add_page("/pricing", "It costs 5 euros.", title="Pricing")
    port = free_port()
    places = {
        "https://www.example.org": site.origin,
        ":9000/": f":{port}/",
        ", 9000)": f", {port})",
        "127.0.0.1:8080": f"127.0.22.1:{free_port()}",
    }
    with Guide("watch.md", tmp_path, places) as guide:
        for step in ("Crawl", "Start a receiver", "Add the webhook"):
            guide.run(step)
        site.add_page("/pricing", "It costs 6 euros.", title="Pricing")

        printed = guide.run("Look for changes")
        assert f"page.changed {pricing}" in printed and "page.added" not in printed
        assert "-It costs 5 euros.\n" in printed and "+It costs 6 euros.\n" in printed

        printed = guide.run("See what changed")
        assert "+It costs 6 euros." in printed and "<feed" in printed
