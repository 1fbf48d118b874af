"""The parser plugin for HTML and XHTML. It reads the title, the links and the directives, and runs the parse filters."""

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context, Kind, load
from crawlerd.plugins.parsers.base import ParseFilter


class HtmlParser:
    """Owns the enabled parse filters. Only the thread that made it may call it."""

    content_types = ("text/html", "application/xhtml+xml")

    def __init__(self, context: Context) -> None:
        self._settings = context.settings
        self._robots_names = ("robots", context.settings.agent.name.lower())
        self._metatags = frozenset(name.lower() for name in context.settings.parse.metatags)
        self._filters: dict[str, ParseFilter] = load(Kind.PARSE_FILTER, context)

    def parse(self, content: Content) -> Parse:
        # The daemon makes this plugin too, but only a worker should load turbohtml.
        from crawlerd.plugins.parsers.html.head import read_head
        from crawlerd.plugins.parsers.html.links import outlinks_in
        from crawlerd.plugins.parsers.html.markdown.convert import append_markdown
        from crawlerd.plugins.parsers.html.no_snippet import mark_unquotable
        from crawlerd.plugins.parsers.html.pictures import comparable, pictures_in
        from crawlerd.plugins.parsers.html.text import first_heading, take_text
        from crawlerd.plugins.parsers.html.tree import body_of, parse_tree

        tree = parse_tree(content)
        obeys = self._settings.obeys_robots_meta(content.url)
        parse = read_head(content, tree, self._robots_names if obeys else (), self._metatags)
        parse.outlinks += outlinks_in(tree)
        if self._settings.fetch.assets:
            from crawlerd.plugins.parsers.html.assets import assets_of_page

            parse.assets, parse.guessed_assets = assets_of_page(content, tree)
        pictures = pictures_in(tree)
        heading = "" if parse.title else first_heading(tree)
        is_changed = False
        if "content" not in self._filters:
            append_markdown(parse, content.url, [body_of(tree)])
            parse.text = take_text(body_of(tree))
            is_changed = True
        for parse_filter in self._filters.values():
            if is_changed:
                tree = parse_tree(content)
            parse_filter.filter(content, tree, parse)
            is_changed = getattr(parse_filter, "changes_tree", False)
        parse.title = parse.title or heading
        parse.pictures += comparable(pictures, content.url, parse.base)
        if obeys and b"data-nosnippet" in content.body:
            mark_unquotable(parse_tree(content), parse)
        return parse
