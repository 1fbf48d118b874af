import json
import os

from crawlerd.crawl.workers import markdown_worker
from crawlerd.crawl.workers.markdown_worker import MarkdownWorker
from crawlerd.plugins.loading import Context
from crawlerd.settings.file import from_table
from tests.support.fetching import parse_workers
from tests.support.harness import wait_for
from tests.support.parsing import task_for
from tests.support.web import Reply

PARSER = """
import os, time
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        return crawlerd.Parse(text="*" + content.body[5:].decode())

    def markdown(self, content):
        if b"hang" in content.body:
            time.sleep(1000)
        if b"die" in content.body:
            os.abort()
        if b"raise" in content.body:
            raise ValueError
        return "# Fine"
"""


def test_a_page_that_fails_gives_its_plain_text_and_stops_no_export(crawler, site):
    crawler.install_plugin("parsers", "bad", PARSER)
    crawler.settings |= {"parse.parsers": ["bad"], "parse.timeout_s": 1}
    crawler.cli(
        "crawl", *(site.add(f"/{name}", Reply(f"%PDF-{name}")) for name in ("die", "hang", "raise", "well"))
    )
    rows = map(json.loads, crawler.cli("export", "--markdown").stdout.splitlines())
    assert [row["markdown"] for row in rows] == ["\\*die", "\\*hang", "\\*raise", "# Fine"]


def test_the_worker_follows_the_settings_and_ends_when_idle(monkeypatch):
    monkeypatch.setattr(markdown_worker, "_IDLE_S", 0.2)
    worker = MarkdownWorker()
    task = task_for("<p>a</p><h1>b</h1>")
    for main, expected in (("p", "a"), ("h1", "# b")):
        context = Context(from_table({"sites": [{"url": "http://a.test", "main": main}]}))
        assert worker.markdown(context, task) == expected
    wait_for(lambda: not parse_workers(os.getpid()))
    assert worker.markdown(context, task) == "# b"
    worker.close()
    assert not parse_workers(os.getpid())
