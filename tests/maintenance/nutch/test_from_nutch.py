import re
import tomllib

import pytest

from crawlerd.maintenance.nutch.properties import DIRECT, convert
from crawlerd.model.errors import UsageError
from crawlerd.plugins.setup import check_plugins, context_for
from crawlerd.settings.file import flatten, from_table
from crawlerd.settings.schema import Settings
from tests.support.harness import ROOT

INCLUDES = "protocol-http|urlfilter-(regex|suffix)|index-(basic|geoip)|scoring-(opic|depth)|urlnormalizer-.*"


def write_site(folder, properties, encoding="utf-8"):
    rows = (
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in properties.items()
    )
    lines = ['<?xml version="1.0"?>', "<configuration>", *rows, "</configuration>"]
    (folder / "nutch-site.xml").write_bytes("\r\n".join(lines).encode(encoding))
    return folder / "nutch-site.xml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_output_loads_and_lists_the_rest(crawler, tmp_path, encoding):
    properties = {
        "http.agent.name": "\n  My Spider/1.0\n",
        "http.agent.description": "Le robot du café",
        "http.agent.url": "https://example.org/${db.score.count.filtered}",
        "db.score.count.filtered": "true",
        "fetcher.server.delay": "2.5f",
        "http.timeout": "soon",
        "plugin.includes": INCLUDES,
    }
    write_site(tmp_path, properties, encoding)
    (tmp_path / "regex-urlfilter.txt").write_text("+.\n -indented")
    (tmp_path / "regex-normalize.xml").write_text("<regex-normalize/>")

    done = crawler.cli("from-nutch", tmp_path, plain=True)

    settings = from_table(tomllib.loads(done.stdout))
    check_plugins(context_for(settings, tmp_path))
    assert dict(flatten(settings)) == dict(flatten(Settings())) | {
        "agent.name": "My-Spider",
        "agent.contact": "https://example.org/true",
        "scope.mode": "web",
        "fetch.delay_s": 2.5,
        "scoring.chain": ("opic", "depth"),
        "index.filters": ("basic",),
        "urls.filter_file": str(tmp_path / "regex-urlfilter.txt"),
        "urls.filters": ("patterns", "regex"),
        "urls.normalise_file": str(tmp_path / "regex-normalize.xml"),
        "urls.normalisers": ("basic", "regex"),
    }
    assert set(re.findall(r"(?m)^#   (.*?):", done.stdout)) == {
        *("http.agent.description", "db.score.count.filtered", "http.timeout"),
        *("plugin urlfilter-suffix", "plugin index-geoip"),
    }
    assert "nutch-site.xml:10: http.timeout is left out: 'soon' is not a number" in done.stderr
    assert "regex-urlfilter.txt:2: a line that starts with a space" in done.stderr


@pytest.mark.parametrize(
    ("properties", "values", "left"),
    [
        ({"http.timeout": "1500"}, {"fetch.timeout_s": 1.5}, []),
        ({"http.accept.language": "de-ch, de;q=0.7,*;q=0.3"}, {"fetch.languages": ["de-ch", "de"]}, []),
        ({"http.content.limit": "-1"}, {"fetch.max_bytes": 64 << 20}, []),
        ({"fetcher.threads.fetch": "0"}, {}, ["fetcher.threads.fetch"]),
        ({"fetcher.server.delay": "${fetcher.server.delay}"}, {}, ["fetcher.server.delay"]),
        ({"db.ignore.external.links.mode": "byDomain"}, {"scope.mode": "domain"}, []),
        ({"db.fetch.interval.default": "60"}, {"schedule.interval_s": 60, "schedule.mode": "fixed"}, []),
        (
            {"db.signature.class": "a.TextProfileSignature"},
            {"parse.signature": "text", "dedup.mode": "near"},
            [],
        ),
        ({"urlmeta.tags": "a, b"}, {"scoring.urlmeta.tags": ["a", "b"]}, []),
        (
            {"plugin.includes": "scoring-(opic|similarity)"},
            {"scoring.chain": ["opic"]},
            ["plugin scoring-similarity"],
        ),
        (
            {
                "plugin.includes": "scoring-(opic|link)",
                "scoring.filter.order": "a.LinkAnalysisScoringFilter b.OPICScoringFilter",
            },
            {"scoring.chain": ["linkrank", "opic"]},
            [],
        ),
        (
            {"http.proxy.host": "proxy.test", "http.proxy.username": "me", "http.proxy.password": "p@ss"},
            {"fetch.proxy": "http://me:p%40ss@proxy.test:8080"},
            [],
        ),
    ],
)
def test_properties(tmp_path, properties, values, left):
    conversion = convert(write_site(tmp_path, {"db.ignore.external.links": "TRUE"} | properties))
    assert (conversion.values, list(conversion.left)) == ({"scope.mode": "host"} | values, left)


def test_without_a_contact_the_crawl_stays_on_its_hosts_and_says_so(tmp_path):
    conversion = convert(write_site(tmp_path, {}))
    assert conversion.values == {}
    assert "agent.contact" in conversion.left["db.ignore.external.links"]


def test_an_include_is_read_and_a_final_value_stays(tmp_path):
    (tmp_path / "more.xml").write_text(
        '<configuration><property name="fetcher.server.delay" value="7" final="true"/></configuration>'
    )
    site = write_site(tmp_path, {"fetcher.server.delay": "2"})
    include = '<configuration><include xmlns="http://www.w3.org/2001/XInclude" href="more.xml"/>'
    site.write_text("\n" + site.read_text().replace("<configuration>", include))
    assert convert(site).values == {"fetch.delay_s": 7}


def test_a_wrong_or_missing_file_is_named(crawler, tmp_path):
    assert "nutch-site.xml: No such file" in crawler.cli("from-nutch", tmp_path, status=2, plain=True).stderr
    with pytest.raises(UsageError, match=r"mine\.txt: No such file"):
        convert(write_site(tmp_path, {"urlfilter.regex.file": "mine.txt"}))
    (tmp_path / "mine.txt").write_text("+.\n-[a&&b]")
    with pytest.raises(UsageError, match=r"mine\.txt:2: .* only Java"):
        convert(tmp_path / "nutch-site.xml")


def test_each_mapped_property_names_a_setting_and_is_in_the_docs():
    assert {key for _, key, _ in DIRECT} <= dict(flatten(Settings())).keys()
    page = (ROOT / "docs" / "nutch.md").read_text()
    assert [name for name, _, _ in DIRECT if f"`{name}`" not in page] == []
