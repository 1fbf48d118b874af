"""The command that serves a crawl to an assistant."""

from dataclasses import replace
from importlib.util import find_spec

from crawlerd.cli.app import Options, command
from crawlerd.cli.output import remark
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.store.directory import CrawlDirectory
from crawlerd.util.installation import install_command


@command("crawlerd mcp --dir /srv/crawl")
def mcp(options: Options) -> None:
    """Serve the crawl to an assistant, by MCP on stdio."""
    if find_spec("mcp") is None:
        raise UsageError(f"this command needs the extra `mcp`: {install_command('mcp')}")
    from crawlerd.api.mcp.server import serve

    # An assistant chooses the working directory, so messages name the crawl by its whole path.
    source = replace(options.source, directory=options.source.directory.absolute())
    try:
        CrawlDirectory(source.directory).check()
    except CrawlerdError as error:  # The crawl may yet be started. Until then, each tool gives this message.
        remark(f"crawlerd: {error}")
    serve(source)
