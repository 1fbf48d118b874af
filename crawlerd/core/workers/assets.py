"""A parse worker's part in assets: their absolute URLs, and the parse of a response that is stored as an asset."""

from collections.abc import Iterable
from contextlib import suppress

from crawlerd.model.records import MAX_ASSETS, Content, Parse
from crawlerd.plugins.parsers.assets import (
    guesses_in,
    hrefs_in_css,
    images_in_manifest,
    imports_in,
    is_script,
    is_style_sheet,
    is_svg,
    may_be_manifest,
)
from crawlerd.plugins.parsers.base import ParseError, text_of
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.rules import UrlRules, may_lead_to


def may_name_assets(url: str, content_type: str) -> bool:
    """Whether an asset of this type is worth decoding."""
    return any(is_kind(url, content_type) for is_kind in (is_style_sheet, is_script, is_svg, may_be_manifest))


def add_named_assets(content: Content, parse: Parse, page_url: str) -> None:
    """Add the hrefs in a style sheet, a script, an SVG or a manifest. `page_url` is a page that needs it."""
    declared = content.headers.get("content-type", "")
    if is_style_sheet(content.url, declared):
        parse.assets = list(hrefs_in_css(text_of(content)))
    elif is_script(content.url, declared):
        script = text_of(content)
        parse.assets = list(imports_in(script))
        root = _root_of(content.url, page_url)
        parse.guessed_assets = [path if path[0] in "./" else root + path for path in guesses_in(script)]
    elif is_svg(content.url, declared):
        # The daemon imports this module too, and must not load turbohtml.
        from crawlerd.plugins.parsers.html.assets import assets_in
        from crawlerd.plugins.parsers.html.tree import parse_tree

        with suppress(ParseError):  # A drawing that is too large to read is still stored.
            parse.assets, parse.guessed_assets = assets_in(parse_tree(content))
    elif may_be_manifest(content.url, declared):
        parse.assets += images_in_manifest(content.body)


def _root_of(script_url: str, page_url: str) -> str:
    """A script's plain paths mostly start from the root of its site: the folder that it shares with the page."""
    folder = script_url.partition("?")[0].rpartition("/")[0]
    if page_url.startswith(f"{origin_of(script_url)}/"):
        while not page_url.startswith(f"{folder}/"):
            folder = folder.rpartition("/")[0]
    return f"{folder}/"


def resolve_assets(parse: Parse, rules: UrlRules) -> None:
    """Make the assets of `parse` absolute and distinct. A guess stays only if it is on the document's own origin."""
    base = parse.url
    with suppress(ValueError):
        base = rules.normalise(parse.base, parse.url) if parse.base else base
    assets = _urls_of(parse.assets, base, parse.url, rules)
    if len(assets) > MAX_ASSETS:
        parse.note = f"only its first {MAX_ASSETS:,} assets are fetched"
    parse.assets = list(assets)[:MAX_ASSETS]
    guesses = _urls_of(parse.guessed_assets, base, parse.url, rules)
    origin = origin_of(parse.url)
    parse.guessed_assets = [url for url in guesses if url not in assets and origin_of(url) == origin]


def _urls_of(hrefs: Iterable[str], base: str, source: str, rules: UrlRules) -> dict[str, None]:
    target_of = rules.link_resolver(base)
    urls: dict[str, None] = {}
    for href in dict.fromkeys(href.strip().partition("#")[0] for href in hrefs):
        target = target_of(href) if href and not href.startswith("data:") else None
        if target is None:
            continue
        url = target[0]
        if "=" in href:  # As a link, it may have lost parameters.
            with suppress(ValueError):
                url = rules.normalise(href, base, is_asset=True)
        if url != source and may_lead_to(source, url):
            urls[url] = None
            if len(urls) > MAX_ASSETS:
                break
    return urls
