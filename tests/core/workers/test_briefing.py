"""No secret reaches a parse worker."""

import os

import msgspec
import pytest

from crawlerd.core.workers.briefing import briefing_for
from crawlerd.plugins.loading import Context
from crawlerd.settings.file import from_table
from tests.support.fetching import parse_workers
from tests.support.harness import eventually


def briefed(settings, files=None):
    return briefing_for(Context(settings, files=files or {}), ["http"])


def test_no_secret_setting_reaches_a_worker():
    server = {"url": "http://me:hunter1@127.0.0.1:1/", "username": "me", "password": "hunter2"}
    table = {
        "web": {"listen": "0.0.0.0:1", "password": "hunter3"},
        "index": {"solr": server, "opensearch": {"bearer": "hunter4"}},
        "fetch": {
            "proxy": "http://me:hunter5@127.0.0.1:1",
            "trust_proxy": True,
            "credentials": [{"origin": "http://a.test", "headers": {"X-Key": "hunter6"}}],
        },
        "plugin": {"solr": {"login": "hunter7", "file": "/login.txt"}},
    }
    briefing = briefed(from_table(table), {"/login.txt": "hunter8"})
    assert b"hunter" not in msgspec.msgpack.encode(briefing)


def test_what_a_workers_plugins_need_does_reach_it():
    table = {
        "agent": {"name": "mine"},
        "scope": {"exclude": ["/x"]},
        "urls": {"filter_file": "/filter.txt", "max_length": 99, "drop_parameters": ["ref"]},
        "fetch": {"max_bytes": 7},
        "parse": {"metatags": ["author"]},
        "scoring": {"chain": ["metadata"], "metadata": {"content_keys": ["x-team"]}},
        "plugin": {"html": {"words": "/words.txt"}},
    }
    files = {"/filter.txt": "+.", "/words.txt": "a b"}
    briefing = briefed(from_table(table), files)
    assert briefing.settings == from_table(table)
    assert briefing.files == files


@pytest.mark.slow
async def test_the_daemons_environment_does_not_reach_a_worker(crawler, site, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "hunter1")
    monkeypatch.setenv("ANY_LATER_NAME", "hunter2")
    async with crawler.running(site.add_page("/")):
        await eventually(lambda: crawler.found("page"))
        (worker,) = parse_workers(os.getpid())
        environment = worker.environ()
    assert "PATH" in environment
    assert "hunter" not in str(environment)
