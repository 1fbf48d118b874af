"""The parse filter `content`, which divides a page's text into its main content and the rest."""

from typing import TYPE_CHECKING

from crawlerd.model.errors import UsageError
from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context

if TYPE_CHECKING:
    from turbohtml import Document


class ContentFilter:
    """Sets `text`, `comments`, `markdown`, `headings`, `content_links`, `is_list` and the texts outside the content."""

    changes_tree = True

    def __init__(self, context: Context) -> None:
        self._settings = context.settings
        for number, site in enumerate(self._settings.sites):
            if site.main is not None:
                check_selector(site.main, f"sites[{number}].main")
            for selector in site.drop:
                check_selector(selector, f"sites[{number}].drop")

    def filter(self, content: Content, tree: "Document", parse: Parse) -> None:
        # The daemon makes this plugin too, but only a worker should load turbohtml.
        from crawlerd.plugins.parsers.html.links import hrefs_in
        from crawlerd.plugins.parsers.html.lists import is_list
        from crawlerd.plugins.parsers.html.main_content import divide
        from crawlerd.plugins.parsers.html.markdown.convert import append_markdown
        from crawlerd.plugins.parsers.html.text import headings_in, take_text, values_in

        site = self._settings.site_for(content.url)
        values = values_in(tree)
        division = divide(tree, site)
        if site is not None and division.is_main_unmatched:
            parse.unmatched.append(f"sites[{self._settings.sites.index(site)}].main")
        parse.content_links = hrefs_in(division.main)
        parse.headings = list(headings_in(division.main))
        has_comments = len(division.comments) > 0
        parse.is_list = not has_comments and is_list(division.main, content.url)
        append_markdown(parse, content.url, [division.main])
        if has_comments:
            append_markdown(parse, content.url, [division.comments])
            parse.comments = take_text(division.comments)
        parse.word_parts += division.readings
        parse.text = take_text(division.main)
        parse.other_text = take_text(division.rest)
        unlinked = " ".join(" ".join(division.rest.remove("a[href]").strings).split())
        parse.other_unlinked_text = "\n\n".join(filter(None, [unlinked, *values]))


def check_selector(selector: str, setting: str) -> None:
    """Raises a UsageError that names the setting, if this is no CSS selector."""
    from turbohtml import Element

    try:
        Element("div").select(selector)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{setting}: {selector!r} is not a CSS selector: {error}") from None
