"""A stored page's parse with its Markdown, which releases before 0.3 did not store."""

from contextlib import suppress

from crawlerd.model.records import Content, Page, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.html.content import ContentFilter
from crawlerd.plugins.parsers.sniff import unzipped
from crawlerd.plugins.protocols.coding import CodingError, decode
from crawlerd.plugins.protocols.responses import with_present_headers
from crawlerd.store import warc
from crawlerd.store.segments import SegmentReader


def stored_parse(page: Page, reader: SegmentReader, context: Context) -> Parse:
    """Until the upgrade has reached it, an HTML or Markdown page is converted here. Others give their plain text.

    That is safe outside a worker, since the page has passed the limits on parsing, and no plugin runs.
    """
    parse = reader.parse(page)
    if not page.is_outdated or not parse.text:
        return parse
    converted = Parse()
    if parse.content_type == "text/markdown":
        from crawlerd.plugins.parsers.markdown_page import read_markdown

        converted = read_markdown(parse.text, parse.url)
    elif "html" in parse.content_type:
        with suppress(ParseError, CodingError):
            converted = _html_parse(parse, page, reader, context)
    parse.markdown = converted.markdown
    parse.targets = converted.targets
    return parse


def _html_parse(stored: Parse, page: Page, reader: SegmentReader, context: Context) -> Parse:
    from crawlerd.plugins.parsers.html.tree import parse_tree  # Only this rare case loads turbohtml here.

    response = with_present_headers(reader.response(page.content), page)
    content = warc.converted_content(stored.url, response)
    if content is None:
        max_bytes = max(context.settings.fetch.max_bytes, stored.content_length)
        body = decode(response.body, response.headers.get("content-encoding", ""), max_bytes)
        body = unzipped(body, max_bytes, whole=True)
        content = Content(stored.url, body, stored.content_type, response.headers)
    tree = parse_tree(content)
    parse = Parse(base=tree.base_url())
    ContentFilter(context).filter(content, tree, parse)
    return parse
