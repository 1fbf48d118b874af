import os
import re
import subprocess

import pytest

from crawlerd.cli.output import cell

ESCAPE = "\x1b]0;owned\x07\x9b2J"


@pytest.fixture
def crawled(crawler, site):
    site.add_page("/about", f"about us {ESCAPE}", title=f"About {ESCAPE}")
    crawler.cli("crawl", site.add_page("/", "home", [("/about", f"who we are {ESCAPE}"), "/missing"]))
    return crawler


@pytest.mark.slow
def test_each_command_gives_the_same_answer_with_and_without_a_daemon(crawled, site):
    about = site.url("/about")
    commands = [
        ["readdb"],
        ["readdb", about.upper().replace("ABOUT", "about#team")],
        ["readdb", "--status", "gone"],
        ["readdb", "--top", "1"],
        ["readlinkdb", about],
        ["readseg"],
        ["readseg", "--url", about, "--part", "crawl_fetch"],
        ["search", "about", "-home"],
    ]
    stopped = [crawled.json(*command) for command in commands]
    crawled.start_daemon()
    assert [crawled.json(*command) for command in commands] == stopped
    listed, (one,), (gone,), (top,), (inlink,), (segment,), (fetch,), (hit,) = stopped
    assert len(listed) == segment["visits"] == 3
    assert one["url"] == about
    assert one["status"] == "fetched"
    assert one["depth"] == 2
    assert one["http_status"] == 200
    assert gone["url"] == site.url("/missing")
    assert gone["reason"] == "HTTP 404 Not Found"
    assert top["score"] == max(row["score"] for row in listed)
    assert inlink["from"] == site.url()
    assert inlink["anchor"] == f"who we are {ESCAPE}"
    assert fetch["url"] == hit["url"] == about
    (status,) = crawled.json("status")
    assert status["state"] == "running"
    assert status["urls"] == 3
    assert status["by_status"] == {"fetched": 2, "gone": 1}


def test_crawled_text_cannot_steer_the_terminal(crawled, site):
    about = site.url("/about")
    for command in (
        ["search", "about"],
        ["search", "about", "--json"],
        ["readlinkdb", about],
        ["readseg", "--url", about],
    ):
        output = crawled.cli(*command).stdout
        assert "owned" in output
        assert not re.search("[\x1b\x07\x9b]", output)
    body = crawled.cli("readseg", "--url", about, "--part", "content", text=False).stdout
    assert body == site.routes["/about"][0].body.encode()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_files_to_their_owner(crawled):
    subprocess.run(["chown", "-R", "12345:12345", crawled.directory], check=True)
    crawled.cli("inject", "http://a.test/")
    crawled.cli("search", "home")
    assert {path.stat().st_uid for path in crawled.directory.rglob("*")} == {12345}


async def test_search_says_what_it_made_of_the_query(crawler, site):
    await crawler.crawl(site.add_page("/", "Run git commit --amend to publish."))
    done = crawler.cli("search", "pubish", "--amend", "zeppelin", "-windows", plain=True)
    assert site.url("/") in done.stdout
    for note in ("Searched for: publish --amend", "No page has: zeppelin", "the pages with: windows"):
        assert note in done.stderr
    assert crawler.json("search", "pubish", "--exact") == []


async def test_search_takes_its_own_options_for_words_after_two_dashes(crawler, site):
    await crawler.crawl(site.add_page("/", "Run npm ls --json --limits to list them."))
    assert site.url("/") in crawler.cli("search", "--json", "--", "ls", "--json", "--limits").stdout
    assert "put `--` before the query" in crawler.cli("search", "ls", "--limits", status=2).stderr


async def test_search_shows_where_the_answer_is(crawler, site):
    body = "<h1>Tea</h1><h2 id=hot>Hot</h2><p>Boil the <b>water</b>.</p><h2 id=cold>Cold</h2><p>Add ice.</p>"
    await crawler.crawl(site.add_page("/", body))
    place = f"   {site.url('/')}#hot\n   Tea > Hot\n"
    assert f"{place}   Boil the water.\n" in crawler.cli("search", "boil", plain=True).stdout
    (hit,) = crawler.json("search", "boil")
    assert f"({cell(hit['score'])})" in crawler.cli("search", "boil", plain=True).stdout
    whole = crawler.cli("search", "boil", "--sections", plain=True).stdout
    assert f"{place}\n   ## Hot\n\n   Boil the **water**.\n" in whole
