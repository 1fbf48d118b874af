"""What `report` and `status` say of rendering."""

from crawlerd.features.render.setup import INSTALL_EXTRA
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum

_NEEDS_JAVASCRIPT = "needs_javascript"
ADVICE = {
    _NEEDS_JAVASCRIPT: (
        f"These pages are empty until their scripts run. Install Chromium and the extra ({INSTALL_EXTRA}), "
        'and crawl again. render.mode must not be "off".'
    ),
    Reason.NOT_RENDERED.value: (
        "The browser could not fill these pages. Mend what the reason names, and run `crawlerd recrawl`."
    ),
}
BOTTLENECKS = {"render": "rendering pages in a browser, which needs more cores"}


def why_unfilled(datum: CrawlDatum) -> str | None:
    """The kind in `ADVICE` that fits the record, if one does."""
    if datum.cause is Reason.NOT_RENDERED:
        return Reason.NOT_RENDERED.value
    return _NEEDS_JAVASCRIPT if datum.live and datum.page and datum.page.is_shell else None
