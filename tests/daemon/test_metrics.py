import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from crawlerd.daemon.metrics import Snapshot
from tests.support.browsing import ask
from tests.support.harness import eventually


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_both_listeners_count_the_crawl_and_no_label_names_a_host(crawler, site):
    site.add_graph({"a": "bc", "b": ""})
    crawler.settings["web.listen"] = "127.0.0.1:0"
    async with crawler.running(site.url("/a")) as daemon:
        await eventually(lambda: daemon.tally.tried == 3)
        connector = aiohttp.UnixConnector(str(crawler.directory / "control.sock"))
        async with aiohttp.ClientSession(connector=connector) as session:
            on_socket = await (await session.get("http://localhost/metrics")).text()
        on_web = (await ask(daemon, "metrics")).text

    for text in (on_socket, on_web):
        found = samples(text)
        assert [found["crawlerd_urls", status] for status in ("fetched", "gone", "orphan")] == [2, 1, 0]
        assert found["crawlerd_visits_total", "fetched"] == 2
        assert found["crawlerd_received_bytes_total",] > 0
        assert found["crawlerd_index_failing", "embedded"] == 0
        assert found["process_resident_memory_bytes",] > 0
        assert site.address not in text


def test_the_limit_and_busy_shares_are_exported_if_status_has_them():
    def export(**more):
        return samples(Snapshot({"state": "paused", "by_status": {}} | more, {}, 0).exposition().decode())

    found = export(limit="parse", busy={"parse": 0.9, "update": 0.25})
    assert {key: found[key] for key in found.keys() - export().keys()} == {
        ("crawlerd_stage_busy_ratio", "parse"): 0.9,
        ("crawlerd_stage_busy_ratio", "update"): 0.25,
        ("crawlerd_limit", "parse"): 1,
        ("crawlerd_limit", "update"): 0,
    }
    assert found["crawlerd_paused",] == 1
