"""Which stored pages are fetched again when rendering becomes possible, or its settings change."""

from collections.abc import Callable

from crawlerd.model.errors import DamageError
from crawlerd.model.records import Page, Parse
from crawlerd.settings.schema import Settings


def awaits_browser(settings: Settings, read_parse: Callable[[Page], Parse], url: str, page: Page) -> bool:
    """Whether the page was stored as it came, and a browser would now render it."""
    if page.dom_digest or page.is_asset or not url.startswith("http"):
        return False
    mode = settings.render_mode(url)
    if mode != "always":
        return mode == "auto" and page.is_shell
    try:
        return "html" in read_parse(page).content_type
    except DamageError:
        return True
