import shutil
import subprocess
import sys

from tests.support.harness import ROOT, wait_for
from tests.support.web import Reply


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
    guide = (ROOT / "docs" / "plugins.md").read_text()
    crawler.directory.mkdir()
    (crawler.directory / "crawlerd.toml").write_text(guide.split("```toml")[1].split("```")[0])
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


def test_a_filter_that_raises_is_counted_and_the_crawl_goes_on(crawler, site):
    crawler.install_plugin("scoring_filters", "faulty", FAULTY)
    crawler.settings["scoring.chain"] = ["faulty", "opic"]
    site.add_graph({"a": "b", "b": "c", "c": ""})
    crawler.start_daemon(site.url("/a"))
    wait_for(lambda: sorted(crawler.found("page")) == [site.url("/a"), site.url("/c")])
    assert len(crawler.json("status")[0]["filter_errors"]) == 9
