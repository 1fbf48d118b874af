"""Routes: the fragments `#/...` and `#!...`, by which some sites tell their scripts which page to show."""

from ada_url import normalize_url

from crawlerd.plugins.urls.normalise import tidy_escapes

_STARTS = ("#/", "#!")


def looks_like_route(href: str) -> bool:
    return any(start in href for start in _STARTS) and href[href.index("#") :].startswith(_STARTS)


def route_of(href: str) -> str:
    """The route with its "#", in one spelling. Empty for any other fragment, and for the root, such as "#/"."""
    if not looks_like_route(href):
        return ""
    # A second "#" names a place within the route's page.
    route = href.split("#")[1].strip().removesuffix("?")
    if not route.strip("!/"):
        return ""
    url: str = normalize_url(f"http://host/#{route}")
    return tidy_escapes(url[url.index("#") :])
