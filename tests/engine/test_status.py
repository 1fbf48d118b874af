from tests.support.endless import endless_site
from tests.support.harness import wait_for


def test_the_limit_follows_a_pause_at_once(crawler, site):
    crawler.settings["fetch.delay_s"] = 0.2
    crawler.start_daemon(endless_site(site))
    wait_for(lambda: len(site.log) > 6 and crawler.status()["limit"] == "politeness")
    crawler.cli("pause")
    assert crawler.status()["limit"] == "paused"
    crawler.cli("resume")
    assert crawler.status()["limit"] == "politeness"
