import pytest

from crawlerd.core.messages import VisitReport
from crawlerd.features.render import verdicts
from crawlerd.model.records import DAY_S, CrawlDatum, Outcome, Page, Result

NOW = 10 * DAY_S
NOTE = "/data was not loaded"


def page(text, **fields):
    return Page(NOW, "", "", "", main_digest=text, **fields)


def report(text, reason="", **fields):
    return VisitReport(
        Outcome("http://a.test/", Result.FETCHED, NOW, reason=reason, page=page(text, **fields))
    )


def known(**fields):
    return CrawlDatum(live=True, page=page("whole", dom_digest="dom"), **fields)


@pytest.mark.parametrize(
    ("datum", "text", "result"),
    [
        pytest.param(CrawlDatum(), "part", Result.RETRY, id="new"),
        pytest.param(CrawlDatum(retries=1), "part", Result.FETCHED, id="new-at-its-second-try"),
        pytest.param(known(), "whole", Result.FETCHED, id="unchanged"),
        pytest.param(known(), "part", Result.RETRY, id="changed"),
        pytest.param(known(retries=4, failing_since=NOW - 3600), "part", Result.RETRY, id="for-an-hour"),
        pytest.param(known(retries=8, failing_since=NOW - DAY_S), "part", Result.FETCHED, id="for-a-day"),
        pytest.param(known(reason=NOTE), "edited", Result.FETCHED, id="it-has-always-failed"),
    ],
)
def test_a_rendering_that_may_lack_a_part_is_doubted_for_a_while(datum, text, result):
    shell = report("", is_shell=True)
    judged = verdicts.after_rendering(
        datum, shell, report(text, NOTE), location="", note=NOTE, may_lack_content=True
    )
    assert judged.outcome.result is result


def test_a_shell_never_replaces_a_rendered_page():
    shell = report("", is_shell=True)
    assert verdicts.after_failure(known(), shell, "too slow", may_pass=False).outcome.page is None
    assert verdicts.without_browser(known(), shell, "none here").outcome.page is None
    assert verdicts.after_failure(CrawlDatum(), shell, "too slow", may_pass=False).outcome.page.is_shell
