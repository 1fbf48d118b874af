"""The title and the headings of a Markdown page."""

from crawlerd.plugins.parsers.markdown_page import read_markdown


def title_and_headings(text: str) -> tuple[str, list[str]]:
    parse = read_markdown(text, "http://localhost/")
    return parse.title, parse.headings
