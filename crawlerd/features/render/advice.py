"""What `report` and `status` say of rendering."""

from crawlerd.features.render.setup import INSTALL_EXTRA
from crawlerd.model.reasons import Reason

ADVICE = {
    "needs_javascript": (
        f"These pages are empty until their scripts run. Install Chromium and the extra ({INSTALL_EXTRA}), "
        'and crawl again. render.mode must not be "off".'
    ),
    Reason.NOT_RENDERED.value: (
        "The browser could not fill these pages. Mend what the reason names, and run `crawlerd recrawl`."
    ),
}
BOTTLENECKS = {"render": "rendering pages in a browser, which needs more cores"}
