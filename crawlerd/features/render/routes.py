"""Which links of a rendered page lead to routes, and whether the page's own route is a page."""

from urllib.parse import unquote

from crawlerd.core.workers.links import MAX_ANCHOR_CHARS
from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.parsers.html.tags import HEADINGS
from crawlerd.plugins.parsers.html.tree import parse_tree
from crawlerd.plugins.protocols.base import Rendering
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.routes import looks_like_route, route_of
from crawlerd.plugins.urls.rules import UrlRules


class RouteLinks:
    """Links to the other routes of a page's own document. For one parse worker."""

    def __init__(self, rules: UrlRules, max_links: int) -> None:
        self._rules = rules
        self._max_links = max_links

    def add(self, content: Content, rendering: Rendering, parse: Parse) -> list[str]:
        """Call this after the other links are resolved. Returns the routes that the URL filters refuse.

        If the page's own route turns out to name no page of its own, this sets `parse.redirect`.
        """
        document, has_route, _ = parse.url.partition("#")
        if not rendering.has_routes:
            if has_route:
                parse.redirect = document
            return []
        tree = parse_tree(content)
        ids = {element.attr("id") for element in tree.select("[id]")}
        headings = {element.attr("id") or "" for element in tree.iter_elements(HEADINGS)}
        own_route = route_of(parse.url)
        routes = []
        for link in tree.select('a[href*="#"]:not([rel~="nofollow" i])'):
            href = link.attr("href") or ""
            is_route = looks_like_route(href) and unquote(href.partition("#")[2]) not in ids
            if is_route and self._is_within(href, rendering.url, document):
                routes.append((route_of(href), link.text))
        sections = _section_parameters([own_route, *[route for route, _ in routes]], rendering.url, headings)
        if _without(sections, own_route) != own_route:
            parse.redirect = document + _without(sections, own_route)
        if has_route and parse.canonical == document:  # Every route has the shell's <head>.
            parse.canonical = ""
        if parse.nofollow or not routes:
            return []
        return self._add_links(parse, document, routes, sections)

    def _is_within(self, href: str, page_url: str, document: str) -> bool:
        try:
            return self._rules.normalise(resolve(href, page_url)) == document
        except ValueError:
            return False

    def _add_links(
        self, parse: Parse, document: str, routes: list[tuple[str, str]], sections: set[str]
    ) -> list[str]:
        # The parser has taken each of these links for one to the document itself.
        parse.outlinks = [link for link in parse.outlinks if link.url != document]
        if parse.content_links is not None:
            parse.content_links = [url for url in parse.content_links if url != document]
        anchors: dict[str, str] = {}
        for route, text in routes:
            if len(parse.outlinks) + len(anchors) >= self._max_links:
                break
            try:
                url = self._rules.normalise_with_route(document + _without(sections, route))
            except ValueError:
                continue
            if url != parse.url and not anchors.get(url):
                anchors[url] = " ".join(text.split(None, MAX_ANCHOR_CHARS))[:MAX_ANCHOR_CHARS]
        parse.outlinks += [Outlink(url, anchor) for url, anchor in anchors.items()]
        return [url for url in anchors if self._rules.refusal(url)]


def _section_parameters(routes: list[str], page_url: str, headings: set[str]) -> set[str]:
    """The parameters by which this page's routes name its own headings, such as `id` in "#/page?id=usage"."""
    own_path = _path(route_of(page_url))
    names = set()
    for route in routes:
        if _path(route) == own_path:
            for pair in route.partition("?")[2].split("&"):
                name, _, value = pair.partition("=")
                if value and not value.isdecimal() and unquote(value) in headings:
                    names.add(name)
    return names


def _path(route: str) -> str:
    return route.partition("?")[0].strip("#!/")


def _without(names: set[str], route: str) -> str:
    path, _, query = route.partition("?")
    kept = [pair for pair in query.split("&") if pair.partition("=")[0] not in names]
    return route_of(f"{path}?{'&'.join(kept)}")
