import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from crawlerd.store.store import Store
from tests.support.harness import ROOT, wait_for
from tests.support.web import Reply


@pytest.mark.slow
def test_the_guides_example_is_installed_and_run(crawler, site, tmp_path):
    source = shutil.copytree(ROOT / "docs" / "example-plugin", tmp_path / "source")
    install = [
        "install",
        "--quiet",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        source,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    crawler.directory.mkdir()
    (crawler.directory / "crawlerd.toml").write_text(guide_block("toml", after="## An example"))
    crawler.env["PYTHONPATH"] = str(tmp_path / "site")
    site.add(
        "/report.csv", Reply(f"sales,{site.add_page('/listed', 'word ' * 600)}", content_type="text/csv")
    )
    crawler.cli("crawl", site.add_page("/", links=["/a", "/b", "/report.csv"]))
    assert site.paths()[:2] == ["/", "/report.csv"]
    assert [hit["url"] for hit in crawler.json("search", "sales tag:reading=short")] == [
        site.url("/report.csv")
    ]
    assert [hit["url"] for hit in crawler.json("search", "tag:reading=long")] == [site.url("/listed")]


def test_a_plugin_that_fails_to_import_stops_the_start(crawler):
    crawler.install_plugin("scoring_filters", "broken", "import a_module_that_is_missing")
    error = crawler.cli("run", "--set", "scoring.chain=broken", status=2).stderr
    assert "plugin broken failed to load" in error
    assert "a_module_that_is_missing" in error


FAULTY = """
import crawlerd

class Plugin(crawlerd.ScoringFilter):
    def fail(self, *arguments):
        raise RuntimeError("on purpose")

    injected_score = generator_sort_value = pass_score_before_parsing = pass_score_after_parsing = fail
    initial_score = distribute_score_to_outlinks = update_db_score = orphaned_score = fail

    def indexer_score(self, url, *arguments):
        return self.fail() if url.endswith("/b") else 1.0
"""


@pytest.mark.slow
def test_a_filter_that_raises_is_counted_and_the_crawl_goes_on(crawler, site):
    crawler.install_plugin("scoring_filters", "faulty", FAULTY)
    crawler.settings["scoring.chain"] = ["faulty", "opic"]
    site.add_graph({"a": "b", "b": "c", "c": ""})
    crawler.start_daemon(site.url("/a"))
    wait_for(lambda: sorted(crawler.found("page")) == [site.url("/a"), site.url("/c")])
    hooks = {
        "injected_score", "generator_sort_value", "pass_score_before_parsing", "pass_score_after_parsing",
        "initial_score", "distribute_score_to_outlinks", "update_db_score", "orphaned_score", "indexer_score",
    }  # fmt: skip
    assert set(crawler.json("status")[0]["filter_errors"]) == {f"scoring.faulty.{hook}" for hook in hooks}


NOTES = {
    "/": "<a href=/kept>in</a> <a href=/private>out</a> <a href=/none>lost</a>",
    "/kept": "kept words",
    "/private": "secret",
}
URL_FILTER = """
import crawlerd

class Plugin(crawlerd.Plugin):
    def refusal(self, url, seed):
        return "it is private" if url.endswith(self.context.options["ending"]) else None
"""
SCHEDULE = """
import crawlerd

class Plugin(crawlerd.Plugin):
    def interval_s(self, url, datum, changed, elapsed_s):
        return 123_456.0
"""
SIGNATURE = """
import crawlerd

class Plugin(crawlerd.Plugin):
    def signature(self, content, parse):
        return f"length-{len(content.body)}"
"""


def guide_block(language, after):
    guide = (ROOT / "docs" / "plugins.md").read_text()
    return guide.split(after)[1].split(f"```{language}")[1].split("```")[0]


def test_a_third_partys_protocol_filter_schedule_signature_and_writer_are_used(crawler, tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.db")) as database, database:
        database.execute("create table notes (path, html)")
        database.executemany("insert into notes values (?, ?)", NOTES.items())
    protocol = guide_block("python", after="## Protocols")
    crawler.install_plugin("protocols", "notes", f"{protocol}\nPlugin = NotesProtocol")
    crawler.install_plugin("url_filters", "discreet", URL_FILTER)
    crawler.install_plugin("schedules", "steady", SCHEDULE)
    crawler.install_plugin("signatures", "length", SIGNATURE)
    writer = guide_block("python", after="## Index writers")
    crawler.install_plugin("index_writers", "sqlite", f"{writer}\nPlugin = SqliteWriter")
    crawler.settings |= {
        "fetch.protocols": ["http", "notes"],
        "plugin.notes.path": str(tmp_path / "notes.db"),
        "urls.filters": ["discreet"],
        "plugin.discreet.ending": "/private",
        "schedule.mode": "steady",
        "parse.signature": "length",
        "index.writers": ["sqlite"],
        "plugin.sqlite.path": str(tmp_path / "pages.db"),
    }
    crawler.cli("crawl", "notes://desk/")

    with closing(sqlite3.connect(tmp_path / "pages.db")) as database:
        docs = {url: json.loads(doc) for url, doc in database.execute("select id, doc from pages")}
    assert docs.keys() == {"notes://desk/", "notes://desk/kept"}
    assert docs["notes://desk/kept"]["content"] == "kept words"
    assert docs["notes://desk/kept"]["digest"] == "length-10"
    with Store(crawler.directory) as store:
        assert store.crawldb.get("notes://desk/kept").interval_s == 123_456
        assert store.crawldb.get("notes://desk/none").http_status == 404
