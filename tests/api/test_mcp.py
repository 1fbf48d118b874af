import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support import semantic
from tests.support.assistant import assistant_for, needs_mcp
from tests.support.web import Reply, redirect

pytestmark = [pytest.mark.slow, needs_mcp]
MANUAL = """<title>Pump manual</title><main><h1 id=top>Pumps</h1><p>All about pumps.</p>
<h2 id=install>Install</h2><p>Bolt the pump to the floor.</p>
<h3 id=größe>Sizes</h3><p>Use the largest washers.</p><h3>Tools</h3><p>Take a spanner.</p>
<h2 id=repair>Repair</h2><p>Replace the gasket.</p></main>"""


async def test_search_and_fetch(crawler, site):
    manual = site.add("/manual", Reply(MANUAL))
    copy = site.add("/manual-copy", Reply(MANUAL))
    old = site.add("/old", redirect(site.add("/older", redirect(copy))))
    loop = site.add("/loop", redirect(site.add("/back", redirect("/loop"))))
    await crawler.crawl(manual, copy, old, loop, site.url("/missing"))
    with crawler.open() as crawl:
        markdown = crawl.page(manual).markdown
    requests = len(site.log)

    async with assistant_for(crawler.directory) as assistant:
        tools = (await assistant.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["search", "fetch", "sites", "changes"]
        assert all(tool.annotations.read_only_hint and tool.output_schema for tool in tools)

        found = await assistant.call("search", query="gaskett", host=site.origin)
        (hit,) = found["hits"]
        assert (hit["url"], hit["link"], hit["headings"]) == (manual, f"{manual}#repair", ["Pumps", "Repair"])
        assert hit["markdown"] == await assistant.whole(hit["link"]) == "## Repair\n\nReplace the gasket."
        assert "Searched for: gasket" in found["notes"]
        nothing = await assistant.call("search", query="gasket", type="pdf")
        assert nothing["hits"] == []
        assert nothing["notes"]
        assert "not a language tag" in await assistant.error("search", query="gasket", lang="?")
        assert "no word" in await assistant.error("search", query=" ")

        bare = manual.removeprefix("http://")
        for url in (manual, copy, old, bare, f" HTTP://{bare}?utm_source=x ", site.url("/a/../%6Danual")):
            page = await assistant.call("fetch", url=url)
            assert (page["url"], page["title"], page["markdown"]) == (manual, "Pump manual", markdown)
        install = markdown[markdown.index("## Install") : markdown.index("\n\n## Repair")]
        for url in (f"{manual}#install", f"{old}#install", f"{manual}#install:~:text=Bolt"):
            assert await assistant.whole(url) == install
        for fragment in ("größe", "gr%C3%B6%C3%9Fe"):
            assert await assistant.whole(f"{manual}#{fragment}") == "### Sizes\n\nUse the largest washers."
        for fragment in ("nowhere", "/no/route"):
            page = await assistant.call("fetch", url=f"{manual}#{fragment}")
            assert page["markdown"] == markdown
            assert "whole page" in page["notes"][0]

        for url in (site.add_page("/never-linked"), "", "http://[", "x" * 70_000):
            assert "is not in the crawl" in await assistant.error("fetch", url=url)
        assert "404" in await assistant.error("fetch", url=site.url("/missing"))
        assert "no stored page" in await assistant.error("fetch", url=loop)
        assert "from 1 to 1" in await assistant.error("fetch", url=manual, part=2)
    assert len(site.log) == requests


async def test_long_pages_come_in_bounded_parts_that_add_up(crawler, site):
    texts = ["泵的安装方法。" * 9000, 'a "quoted" \\ 🙂 word ' * 3000, *["水泵很重。" * 500] * 25]
    urls = [
        site.add(
            f"/{number}/{'long' * 100}",
            Reply(f"<title>{'題' * 900}</title><h1 id=h>{'題' * 900}</h1><p>pump {number} {text}</p>"),
        )
        for number, text in enumerate(texts)
    ]
    await crawler.crawl(*urls)
    with crawler.open() as crawl:
        markdowns = {url: crawl.page(url).markdown for url in urls[:2]}

    async with assistant_for(crawler.directory) as assistant:
        for url, markdown in markdowns.items():
            assert await assistant.whole(url) == markdown
        found = []
        offset = 0
        while offset is not None:
            answer = await assistant.call("search", query="pump", limit=1000, offset=offset)
            found += [hit["url"] for hit in answer["hits"] if hit["markdown"]]
            offset = answer["next_offset"]
        assert sorted(found) == sorted(urls)
        answers = [await assistant.call("changes", limit=1000)]
        while cursor := answers[-1]["next_cursor"]:
            answers.append(await assistant.call("changes", limit=1000, cursor=cursor))
        assert sorted(row["url"] for answer in answers for row in answer["changes"]) == sorted(urls)


@pytest.mark.parametrize("shards", [1, 3])
async def test_sites_and_changes(crawler, web, shards):
    crawler.shards = shards
    sites = [web.site() for _ in range(4)]
    first, second = sites[:2]
    await crawler.crawl(*[site.add_page("/") for site in sites], first.add_page("/a"), first.url("/missing"))
    since = datetime.fromtimestamp(crawler.clock() + 86_400, UTC).isoformat()
    edited = first.add_page("/a", "New words", title="News")
    gone = second.add("/", Reply(status=410))
    await crawler.recrawl()

    async with assistant_for(crawler.directory) as assistant:
        listed = await assistant.call("sites", limit=2)
        assert (listed["total_hosts"], listed["total_pages"], len(listed["sites"])) == (3, 4, 2)
        largest = listed["sites"][0]
        assert (largest["host"], largest["pages"]) == (first.address, 2)
        assert largest["fetched_at"] > since
        assert (await assistant.call("sites", host=first.url("/a")))["sites"] == [largest]

        changes = (await assistant.call("changes"))["changes"]
        assert [row["at"] for row in changes] == sorted((row["at"] for row in changes), reverse=True)
        assert [row["kind"] for row in changes[2:]] == ["added"] * 3
        assert {(row["kind"], row["url"]) for row in changes[:2]} == {("changed", edited), ("removed", gone)}
        assert (await assistant.call("changes", since=since))["changes"] == changes[:2]
        (row,) = (await assistant.call("changes", since=since, host=first.origin))["changes"]
        assert row["title"] == "News"
        cursor = (await assistant.call("changes", limit=3))["next_cursor"]
        assert (await assistant.call("changes", cursor=cursor))["changes"] == changes[3:]
        assert "sites" in (await assistant.call("changes", host="other.test"))["notes"][0]
        assert "ISO 8601" in await assistant.error("changes", since="last week")
        assert "next_cursor" in await assistant.error("changes", cursor="next")


async def test_crawls_and_daemons_start_and_stop_while_calls_keep_coming(crawler, site):
    async with assistant_for(crawler.directory.name, cwd=crawler.directory.parent) as assistant:
        assert f"no crawl in {crawler.directory}" in await assistant.error("sites")
        assert not crawler.directory.exists()
        await asyncio.to_thread(crawler.cli, "crawl", site.add_page("/", "first pump"))

        def come_and_go():
            crawler.cli("crawl", site.add_page("/two", "second pump"))
            crawler.start_daemon()
            crawler.cli("stop")

        async def keep_asking():
            while not commands.done():
                assert "first pump" in await assistant.whole(site.url("/"))
                assert (await assistant.call("search", query="first"))["total"] == 1

        commands = asyncio.create_task(asyncio.to_thread(come_and_go))
        await asyncio.gather(commands, *(keep_asking() for _ in range(4)))
        assert (await assistant.call("search", query="pump"))["total"] == 2


async def test_search_by_meaning_without_a_daemon(crawler, site):
    await asyncio.to_thread(crawler.cli, "crawl", *semantic.add_pages(crawler, site))
    async with assistant_for(crawler.directory, env=dict(os.environ)) as assistant:
        assert (await assistant.call("search", query="doctor illness"))["hits"][0]["url"] == site.url("/flu")


def test_stdout_has_only_protocol_and_an_older_client_is_served(crawler):
    crawler.may_fork = False
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    server = crawler.start("mcp", plain=True)
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=server.stdin)
    server.stdin.flush()
    assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "crawlerd"
    stdout, stderr = server.communicate()
    assert (server.returncode, stdout) == (0, "")
    assert f"no crawl in {crawler.directory}" in stderr


def test_only_this_command_needs_the_extra():
    program = "import sys; sys.modules['mcp'] = None; from crawlerd.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "mcp"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "the extra `mcp`: " in done.stderr and " 'mcp<3,>=" in done.stderr
