import json
import subprocess
import sys

_FAILURE = r"""
import logging
from crawlerd.util.logs import start_logging

start_logging("info", "json")
logging.getLogger("crawlerd.x").error("a\n\x1b[2J\x9b\u202e", exc_info=ValueError("why"))
"""


def test_a_json_record_is_one_printable_line(monkeypatch):
    monkeypatch.delenv("JOURNAL_STREAM", raising=False)
    [line] = subprocess.run(
        [sys.executable, "-c", _FAILURE], capture_output=True, text=True
    ).stderr.splitlines()
    record = json.loads(line)
    assert line.isprintable()
    assert (record["level"], record["message"]) == ("error", "a\n\x1b[2J\x9b\u202e")
    assert record["exception"] == "ValueError: why"


def test_the_daemon_logs_only_json_until_a_reload_says_otherwise(crawler, site):
    crawler.directory.mkdir()
    crawler.env["JOURNAL_STREAM"] = "1:1"
    file = crawler.directory / "crawlerd.toml"
    file.write_text('log.format = "json"')
    daemon = crawler.start_daemon(site.add_page("/"))
    started, injected = (json.loads(daemon.stderr.readline().removeprefix("<6>")) for _ in range(2))
    assert started["message"].startswith("running in")
    assert injected["level"] == "info"

    file.write_text("")
    crawler.cli("reload", plain=True)
    crawler.cli("stop", plain=True)
    assert "<6>settings reloaded" in daemon.stderr.read().splitlines()
