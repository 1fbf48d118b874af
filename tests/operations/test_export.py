import tarfile
from pathlib import Path

import pytest

import crawlerd
from crawlerd.operations.table import ExportPages
from tests.support.sim import url_of
from tests.support.web import Reply

SESSION = "<a href='/x?PHPSESSID={}'>x</a>"
CHANGES = {
    "image": ("<img src=a.png>", "<img src=b.png>"),
    "deletion": ("open", "<del>open</del>"),
    "mail": ("<a href=mailto:a@a.test>us</a>", "<a href=mailto:b@a.test>us</a>"),
    "fragment": ("<a href=/x#a>x</a>", "<a href=/x#b>x</a>"),
    "column": tuple(f"<table><tr><th>a<th>b<tr>{row}</table>" for row in ("<td>x<td>", "<td><td>x")),
    "target": ("<h2 id=a>A</h2>", "<h2 id=b>A</h2>"),
    "duration": ("ships in 3 days", "ships in 5 days"),
    "number": ("vor 6 Gästen", "vor 7 Gästen"),
    "age-and-more": ("open 6 minutes ago", "closed 13 minutes ago"),
    "deadline": ("3日前まで無料", "14日前まで無料"),
    "dose": ("nicht vor 14 Tagen absetzen", "nicht vor 3 Tagen absetzen"),
    "history": ("built 300 years ago", "built 800 years ago"),
    "younger": ("built 300 years ago", "built 299 years ago"),
    "too-slow": ("6 minutes ago", "7 minutes ago"),
    "code": ("<code>--since='6 minutes ago'</code>", "<code>--since='66 minutes ago'</code>"),
    "code-block": ("<pre>` 6 minutes ago</pre>", "<pre>` 66 minutes ago</pre>"),
    "age-link": ("<a href=/t#a>6 minutes</a> ago", "<a href=/t#b>66 minutes</a> ago"),
}
# An hour passes between the two versions.
NO_CHANGES = {
    "minutes": ("<a href=/t>6 minutes</a> ago", "<a href=/t>66 minutes</a> ago"),
    "units": ("<h2>Opened just now</h2>", "<h2>Opened about an hour ago</h2>"),
    "two-units": ("59 seconds ago", "1 hour, 1 minute ago"),
    "german": ("vor 6 Minuten", "vor einer Stunde"),
    "japanese": ("更新6分前", "更新1時間前"),
    "rounded": ("13 days ago", "2 weeks ago"),
    "yesterday": ("23 hours ago", "yesterday"),
    "session": (SESSION.format("a1" * 16), SESSION.format("b2" * 16)),
}


def test_every_change_but_an_age_is_exported_and_the_mirror_stays_exact(sim):
    def publish(version):
        for name, bodies in (CHANGES | NO_CHANGES).items():
            body = f"<main><p>The text of {name}.</p>{bodies[version]}</main><footer>Visit {version}</footer>"
            sim.pages[url_of(name)] = Reply(body, content_type="text/html; charset=utf-8")

    def export(since=None):
        rows = ExportPages(since, markdown=True, sections=True).run(sim.reads).rows
        return {row["url"]: row | dict.fromkeys(("fetched_at", "status")) for row in rows}

    publish(0)
    sim.open().inject(*CHANGES, *NO_CHANGES)
    sim.crawl()
    mirror = export()
    _, cursor = sim.export_since(None)
    publish(1)
    for _ in range(2):  # The second visit finds the same body again.
        sim.time_s += 3600
        for name in CHANGES | NO_CHANGES:
            sim.visit(name)
        sim.settle()
        assert set(export(cursor)) == set(map(url_of, CHANGES))
        assert mirror | export(cursor) == export()


def test_an_age_counts_from_the_visit_whose_wording_is_stored(sim):
    sim.pages[url_of("a")] = Reply("<p>Opened 2 hours ago</p>")
    sim.open().inject("a")
    sim.crawl()
    _, cursor = sim.export_since(None)
    for hours in (7, 12, 17):
        sim.pages[url_of("a")] = Reply(f"<p>Opened {hours} hours ago</p>")
        sim.time_s += 5 * 3600
        sim.visit("a")
        sim.settle()
        assert not sim.export_since(cursor)[0]


FILTER = """
import crawlerd

class Plugin(crawlerd.Plugin):
    def filter(self, content, tree, parse):
        parse.is_list = b"<!--list-->" in content.body
        parse.comments = "Thanks" if b"<!--comment-->" in content.body else ""
"""


def test_comments_and_lists_count_as_changes_and_sections_reach_python(crawler, site):
    crawler.install_plugin("parse_filters", "marks", FILTER)
    crawler.settings["parse.filters"] = ["content", "marks"]
    urls = [site.add(f"/{name}", Reply(f"<h1 id=top>{name}</h1>")) for name in ("a", "b", "c")]
    crawler.cli("crawl", *urls)
    with crawlerd.open_crawl(crawler.directory) as crawl:
        cursor = crawl.changes().cursor
    site.add("/a", Reply("<h1 id=top>a</h1><!--comment-->"))
    site.add("/b", Reply("<h1 id=top>b</h1><!--list-->"))
    crawler.cli("recrawl")
    crawler.cli("crawl")
    rows = crawler.json("export", "--since", cursor, "--no-lists", "--sections", plain=True)
    assert [(row["url"], row["deleted"], row["comments"]) for row in rows] == [
        (urls[0], False, "Thanks"),
        (urls[1], True, None),
    ]
    assert [row["url"] for row in crawler.json("export", "--no-lists", plain=True)] == [urls[0], urls[2]]
    with crawlerd.open_crawl(crawler.directory) as crawl:
        assert crawl.page(urls[1]).is_list
        (section,) = crawl.page(urls[0], sections=True).sections
    assert section == crawlerd.Section(**rows[0]["sections"][0])
    assert (section.link, section.headings, section.markdown) == (urls[0] + "#top", ["a"], "# a")


@pytest.mark.parametrize("number", [1, 2], ids="format-{}".format)
def test_a_page_of_an_earlier_release_has_its_markdown_before_the_upgrade(sim, number):
    with tarfile.open(Path(__file__).parents[1] / f"maintenance/samples/alike-format-{number}.tar.gz") as tar:
        tar.extractall(sim.directory, filter="data")
    sim.open()
    before = {row["url"]: row["markdown"] for row in ExportPages(markdown=True).run(sim.reads).rows}
    while sim.stages.upgrader.is_running:
        sim.upgrade_some()
    after = {row["url"]: row["markdown"] for row in ExportPages(markdown=True).run(sim.reads).rows}
    assert any("](" in markdown for markdown in before.values())
    assert all(after[url] == markdown for url, markdown in before.items() if url in after)
