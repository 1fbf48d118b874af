import pytest

from tests.support.endless import endless_site
from tests.support.harness import wait_for
from tests.support.web import Reply

STUCK_PARSER = """
import time
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        time.sleep(1000)
"""


@pytest.mark.slow
def test_the_limit_follows_a_pause_at_once(crawler, site):
    crawler.settings["fetch.delay_s"] = 0.2
    crawler.start_daemon(endless_site(site))
    wait_for(lambda: len(site.log) > 6 and crawler.status()["limit"] == "politeness")
    crawler.cli("pause")
    assert crawler.status()["limit"] == "paused"
    crawler.cli("resume")
    assert crawler.status()["limit"] == "politeness"


def test_a_host_that_waits_with_a_large_body_is_limited_by_parsing(crawler, site):
    crawler.install_plugin("parsers", "stuck", STUCK_PARSER)
    crawler.settings |= {"parse.parsers": ["stuck"], "parse.workers": 1, "parse.timeout_s": 1000}
    crawler.start_daemon(*(site.add(f"/{n}", Reply("%PDF-" + "x" * 1_100_000)) for n in range(3)))
    wait_for(lambda: len(site.paths()) == 2)
    wait_for(lambda: crawler.status()["limit"] == "parse")
