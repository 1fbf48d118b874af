"""Format 1 stored no settings, and yet a crawl keeps those that it was run with."""

import shutil
import tarfile

import pytest

from crawlerd.store import keys
from crawlerd.store.crawldb import encode
from crawlerd.store.store import Store
from tests.formats.make import contents
from tests.support.harness import ROOT


def unpack(crawler, name, rules=None):
    with tarfile.open(ROOT / "tests" / "formats" / f"{name}.tar.gz") as tar:
        tar.extractall(crawler.directory, filter="data")
    if rules:
        with Store(crawler.directory) as store:
            meta = store.meta()
            meta.rules |= rules
            store.crawldb.level.put(keys.META, encode(meta))


def test_verify_takes_the_anchors_of_its_index_for_sound(crawler):
    unpack(crawler, "real/format-1-web")
    assert crawler.json("verify", plain=True)[0]["ok"]
    assert (crawler.directory / "FORMAT").read_text() == "crawlerd format 1\n"


@pytest.mark.parametrize("first", ["status", "backup", "compact"])
def test_a_plain_crawl_keeps_the_pages_of_other_hosts(crawler, site, tmp_path, first):
    crawler.settings["fetch.proxy"] = site.origin  # Nothing is due, and no request must leave the test.
    unpack(crawler, "real/format-1-web")
    if first == "backup":
        crawler.cli("backup", tmp_path / "copy", plain=True)
        shutil.rmtree(crawler.directory)
        (tmp_path / "copy").rename(crawler.directory)
    else:
        crawler.cli(first, plain=True)
    assert "agent.contact" in crawler.cli("crawl", status=2).stderr
    crawler.cli("crawl", "--set", "agent.contact=tests@example.org")
    assert sorted(crawler.found("words")) == [f"http://127.0.0.{n}:8000/p{n}.html" for n in (1, 2)]
    assert not site.log
    assert crawler.json("verify")[0]["ok"]


@pytest.mark.parametrize("name", ["format-1", "format-1-shards"])
@pytest.mark.slow
def test_its_settings_are_remembered_until_they_are_unset(crawler, name):
    unpack(crawler, name)
    crawler.cli("rebuild", "linkdb", plain=True)
    before = contents(crawler.directory)
    crawler.cli("rebuild", "crawldb", plain=True)
    assert contents(crawler.directory) == before
    (shown,) = crawler.json("config", plain=True)
    remembered = {key for key, source in shown["sources"].items() if source == "remembered"}
    assert remembered == {"scope.mode", "scoring.chain", "agent.contact"}
    crawler.cli("config", "unset", "scope.mode", plain=True)
    assert crawler.json("config", plain=True)[0]["scope"]["mode"] == "host"


@pytest.mark.parametrize("remedy", [["set", "scope.exclude", "/private"], ["unset", "scope.exclude"]])
def test_a_value_that_is_known_only_by_its_hash_is_asked_for(crawler, remedy):
    unpack(crawler, "format-1", {"scope.mode": '"domain"', "scope.exclude": "#0123456789ab"})
    assert "scope.exclude" in crawler.cli("crawl", status=2).stderr
    assert "scope.exclude" in crawler.cli("rebuild", "crawldb", status=2).stderr
    crawler.cli("config", *remedy, plain=True)
    crawler.cli("inject", "http://www.a.test/", plain=True)
    assert crawler.json("config", plain=True)[0]["scope"]["mode"] == "domain"


def test_a_settings_file_that_is_named_wins(crawler, tmp_path):
    unpack(crawler, "format-1")
    (tmp_path / "my.toml").write_text('scope.mode = "prefix"')
    crawler.cli("config", "set", "--config", tmp_path / "my.toml", plain=True)
    (shown,) = crawler.json("config", plain=True)
    assert (shown["scope"]["mode"], shown["scoring"]["chain"][-1]) == ("prefix", "linkrank")
    assert shown["agent"]["contact"] is None
