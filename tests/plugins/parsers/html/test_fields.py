import re

import pytest

from crawlerd.core.workers.page import Processor
from crawlerd.model.errors import UsageError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html import fields
from crawlerd.plugins.setup import check_plugins
from crawlerd.settings.file import from_table
from tests.support.parsing import task_for

PAGE = """<base href="/shop/"><meta name="colour" content="red">
<script type="application/ld+json">{"@graph": [
  {"@type": "Product", "url": "/other", "offers": {"price": 5}},
  {"@type": "Product", "offers": [{"price": 19.90, "seller": {"@id": "#s"}}], "size": ["S", "M"]},
  {"@type": "Organization", "@id": "#s", "name": "Acme", "telephone": "123"}]}</script>
<div class="sku"><p>H-1</p><p>green<script>x()</script></p></div><ul><li>a<li> <li>b</ul>
<img class="hero" src="i.png" alt="A hose"><a href="mailto:a@b.test">m</a><a href="javascript:x()">j</a>"""


def context_with(rule):
    sites = [{"url": "http://b.test/"}, {"url": "http://a.test/dir/", "fields": {"it": rule}}]
    return Context(from_table({"sites": sites}))


def parse_with(rule, body=PAGE):
    return Processor(context_with(rule), ["http"]).reader.parse(task_for(body))[1]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (".sku", "H-1 green"),
        ("li", ["a", "b"]),
        ("img.hero@src", "http://a.test/shop/i.png"),
        ("img.hero @ALT", "A hose"),
        ("a@href", "mailto:a@b.test"),
        ('a[href$="@b.test"]', "m"),
        ("meta[name=colour]", "red"),
        ("json-ld:offers.price", "19.90"),
        ("json-ld:offers.seller.name", "Acme"),
        ("json-ld:size", ["S", "M"]),
        ("json-ld:telephone", "123"),
    ],
)
def test_a_field_has_one_value_or_a_list(rule, expected):
    found = parse_with(rule)
    assert (found.fields, found.unmatched) == ({"it": expected}, [])


@pytest.mark.parametrize("rule", [".none", "img@title", "json-ld:offers", "json-ld:offers.none"])
def test_a_field_that_matches_nothing_is_named(rule):
    found = parse_with(rule)
    assert (found.fields, found.unmatched) == ({}, ["sites[1].fields.it"])


def test_a_related_products_value_does_not_stand_in():
    body = '<script type="application/ld+json">[{"url": "/other", "sku": "X"}, {"@type": "Product"}]</script>'
    assert parse_with("json-ld:sku", body).fields == {}


@pytest.mark.parametrize("rule", ["", "p[", "@src", "img@", "json-ld:", "json-ld:a..b", "json-ld:a[0].b"])
def test_a_wrong_rule_stops_the_start(rule):
    with pytest.raises(UsageError, match=re.escape("sites[1].fields.it: ")):
        check_plugins(context_with(rule))


def test_fields_are_bounded():
    assert len(parse_with("p", "<p>a" * 500).fields["it"]) == fields.MAX_VALUES
    long = parse_with("p", f"<p>{'a' * 50_000}" * 5).fields["it"]
    assert [len(value) for value in long] == [fields.MAX_VALUE_CHARS] * 2


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("https://shop.test", "https://shop.test/a"),
        (" HTTPS://Shop.Test.:443/Products/", "https://shop.test/Products/1"),
        ("https://bücher.test/für sie/", "https://xn--bcher-kva.test/f%C3%BCr%20sie/1"),
        ("https://shop.test/%7eann/f%c3%bcr", "https://shop.test/~ann/f%C3%BCr"),
    ],
)
def test_a_sites_url_matches_as_people_type_it(typed, url):
    settings = from_table({"sites": [{"url": typed}]})
    assert settings.site_for(url) is settings.sites[0]
    assert settings.site_for("https://shop.test.evil.test/") is None


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ([{"url": "shop.test/a"}], "sites[0].url: 'shop.test/a' has no scheme"),
        ([{"url": "https://shop.test/*"}], "sites[0].url: 'https://shop.test/*' has a *"),
        ([{"url": "https://a b/"}], "is not a URL"),
        ([{"url": "https://u:p@a.test/"}], "sites[0].url: it has a user name"),
        ([{"url": "https://a.test"}, {"url": "https://A.test/"}], "sites: two entries have the url"),
        ([{"url": "https://a.test", "fields": {"a b": "p"}}], "sites[0].fields: 'a b' is not a name"),
    ],
)
def test_a_site_that_could_never_apply_is_refused(sites, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        from_table({"sites": sites})
