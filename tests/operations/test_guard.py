import pytest

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Seed
from crawlerd.operations.table import GetRecord, Inject, SteerHost
from crawlerd.operations.write import Writes
from tests.support.harness import eventually


async def test_an_operation_that_breaks_off_is_an_error_and_the_crawl_goes_on(
    crawler, site, monkeypatch, caplog
):
    def break_off(*arguments):
        raise OverflowError("a bug")

    monkeypatch.setattr(Writes, "steer_host", break_off)
    async with crawler.running() as daemon:
        with pytest.raises(CrawlerdError, match="OverflowError: a bug"):
            await daemon.call(SteerHost("a.test"))
        await daemon.call(Inject([Seed(site.add_page("/"))]))
        await eventually(lambda: daemon.tally.pages)
        assert (await daemon.call(GetRecord(site.url()))).status == "fetched"
    assert "in break_off" in caplog.text
