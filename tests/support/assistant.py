"""The SDK's own client, which starts `crawlerd mcp` and talks to it over stdio."""

import json
import os
import sys
from contextlib import asynccontextmanager
from importlib.util import find_spec

import pytest

needs_mcp = pytest.mark.skipif(
    find_spec("mcp") is None and os.environ.get("CI") != "true", reason="it needs the extra `mcp`"
)
MAX_TOKENS = 25_000


class Assistant:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        """The structured answer. The client has checked it against the tool's schema."""
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert not result.is_error, content.text
        assert json.loads(content.text) == result.structured_content
        assert 2 * len(content.text.encode()) < MAX_TOKENS  # No token is shorter than a byte.
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        assert len(result.content[0].text.encode()) < MAX_TOKENS / 2
        return result.content[0].text

    async def whole(self, url):
        """The Markdown of all parts."""
        answers = [await self.call("fetch", url=url)]
        while part := answers[-1]["next_part"]:
            answers.append(await self.call("fetch", url=url, part=part))
        assert len(answers) == answers[0]["parts"]
        return "".join(answer["markdown"] for answer in answers)


@asynccontextmanager
async def connected(**server):
    """`server` is an entry of `mcpServers`."""
    from mcp import Client, StdioServerParameters

    async with Client(StdioServerParameters(**server)) as client:
        yield Assistant(client)


def assistant_for(directory, **server):
    return connected(
        command=sys.executable, args=["-m", "crawlerd", "mcp", "--dir", str(directory)], **server
    )
