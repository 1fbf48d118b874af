import asyncio
import json

import pytest

from tests.support.assistant import connected, needs_mcp
from tests.support.guides import Guide


@pytest.mark.slow
@needs_mcp
async def test_give_a_crawl_to_an_assistant(site, tmp_path):
    site.add_page("/", "The manual", links=["/pumps"])
    pumps = site.add_page("/pumps", "Bolt the pump to the floor.")

    with Guide("assistant.md", tmp_path, {"https://docs.example.org": site.origin}) as guide:
        guide.run("Crawl")
        guide.run("Connect")
        entry = json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]["crawlerd"]
        async with connected(**entry, cwd="/") as assistant:
            (hit,) = (await assistant.call("search", query="bolt"))["hits"]
            assert await assistant.whole(hit["link"]) == "Bolt the pump to the floor."

            site.add_page("/pumps", "Glue the pump to the wall.")
            await asyncio.to_thread(guide.run, "Keep it fresh")

            newest = (await assistant.call("changes"))["changes"][0]
            assert (newest["kind"], newest["url"]) == ("changed", pumps)
            assert (await assistant.call("sites"))["total_pages"] == 2
