import asyncio
import re

import pytest

from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.regex_filter import RegexFilter
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.settings.file import from_table
from tests.support.harness import data_file, eventually


def context(**files):
    return Context(from_table({"urls": {key: str(path) for key, path in files.items()}}))


def filtering(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rules.txt").write_bytes(text.encode(encoding))
    return UrlRules(context(filter_file=tmp_path / "rules.txt"), ["http"])


def normalising(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rules.xml").write_bytes(text.encode(encoding))
    return UrlRules(context(normalise_file=tmp_path / "rules.xml"), ["http"])


def xml(pattern, substitution):
    rule = f"<pattern>{pattern}</pattern>\n<substitution>{substitution}</substitution>"
    return f"<regex-normalize><regex>\n{rule}</regex></regex-normalize>"


@pytest.mark.parametrize("name", ["IntranetCrawling", "WholeWebCrawling"])
def test_nutchs_rule_sets_give_their_verdicts(name):
    rules = RegexFilter(context(filter_file=data_file(f"nutch-rules/{name}.rules")))
    listed = data_file(f"nutch-rules/{name}.urls").read_text().split()
    assert len(listed) >= 8
    assert [("-" if rules.refusal(line[1:], False) else "+") + line[1:] for line in listed] == listed


def test_nutchs_shipped_files():
    files = data_file("nutch-rules")
    shipped = context(filter_file=files / "regex-urlfilter.txt", normalise_file=files / "regex-normalize.xml")
    rules = UrlRules(shipped, ["http", "file"])
    assert rules.normalise("http://a.test/x//y;JSESSIONID=12?&a=1&&b=2&") == "http://a.test/x/y?a=1&b=2"
    assert rules.normalise("file:///srv/x") == "file:///srv/x"
    assert rules.refusal("http://a.test/x") is None
    assert rules.refusal("http://a.test/x?q").endswith("regex-urlfilter.txt:37: -[?*!@=]")
    assert "regex-urlfilter.txt:40:" in rules.refusal("http://a.test/a/1/a/2/a/")


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_the_first_rule_for_the_site_decides(tmp_path, encoding, end):
    lines = ["+/keep ", ">Example.org", "-/private", "<", "\t", " -/indented", "# -/b", "+\\.html$"]
    rules = filtering(tmp_path, end.join(lines), encoding)
    assert rules.refusal("http://www.example.org/private/keep") is None
    assert "rules.txt:3: -/private" in rules.refusal("http://www.example.org/private.html", seed=True)
    assert rules.refusal("http://a.test/private/indented/b.html") is None
    assert "no rule in" in rules.refusal("http://a.test/b.pdf")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-[a-z&&[^q]]", "rules.txt:2: [a-z&&[^q]] uses an intersection"),
        ("-[a[0-9]]", "rules.txt:2: [a[0-9]] uses a character class within another"),
        (r"-\p{javaLowerCase}", r"rules.txt:2: \p{javaLowerCase} uses \p{javaLowerCase}, which only Java"),
        ("-(?x)a b", "rules.txt:2: (?x)a b uses the flags"),
        ("-(a", "rules.txt:2: (a is not a valid regular expression"),
        ("^http", "rules.txt:2: a line must start with"),
        ("", "rules.txt has no rules"),
    ],
)
def test_a_bad_filter_names_its_line(tmp_path, line, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        filtering(tmp_path, f"# Rules.\n{line}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xml(r"\R", ""), r"rules.xml:2: \R uses \R, which only Java"),
        (xml("(a)", "$2"), "rules.xml:3: the substitution uses $2"),
        (xml("a", "$"), "rules.xml:3: the substitution $ has a stray $"),
        (xml("a&b", ""), "rules.xml:2: it is not valid XML: EntityRef: expecting ';'; write & as &amp;"),
        (xml("", "a"), "rules.xml:1: a rule is a <regex>"),
        ("<configuration/>", "rules.xml:1: the root element is <configuration>"),
    ],
)
def test_a_bad_normaliser_names_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        normalising(tmp_path, text)


def test_a_rule_that_would_stall_costs_only_its_url(tmp_path):
    slow, url = r"(a|aa)+\1$", f"http://b.test/{'a' * 200}!"
    assert "rules.txt:1 takes too long" in filtering(tmp_path, f"-{slow}\n+.").refusal(url)
    with pytest.raises(ValueError, match=r"rules\.xml:2 takes too long"):
        normalising(tmp_path, xml(slow, "")).normalise(url)
    with pytest.raises(ValueError, match=r"rules\.xml:2 makes it longer"):
        normalising(tmp_path, xml("a", "a" * 50)).normalise(url)


async def test_an_edit_applies_on_reload_and_not_before(crawler, site, tmp_path):
    site.add_page("/", links=["/a;id=1", "/b"])
    site.add_page("/a")
    site.add_page("/b")
    rules, normaliser = tmp_path / "rules.txt", tmp_path / "rules.xml"
    rules.write_text("-/b$\n+.")
    normaliser.write_text(xml(r";id=\d", ""))
    crawler.settings |= {"urls.filter_file": str(rules), "urls.normalise_file": str(normaliser)}
    async with crawler.running(site.url()) as daemon:
        rules.write_text("+(")
        await eventually(lambda: crawler.statuses(site).get("/a") == "fetched")
        with pytest.raises(UsageError, match=r"rules\.txt:1"):
            await daemon.reload()
        assert "rules.txt:1: -/b$" in str(await daemon.perform("explain", {"url": site.url("/b")}))
        assert "/b" not in site.paths()

        rules.write_text("+/b$\n-/a$\n+.")
        await daemon.reload()
        await eventually(lambda: crawler.statuses(site) == {"/": "fetched", "/a": "blocked", "/b": "fetched"})
        assert "rules.txt:2" in (await asyncio.to_thread(crawler.record, site.url("/a"))).reason
