import json

import pytest

from crawlerd.model.records import rfc3339
from tests.support.parsing import parse


def script(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def article(**keys):
    return {"@type": "NewsArticle", "author": {"name": "Ann"}, "datePublished": "2020-01-02", **keys}


OTHER = {"author": "Bob", "datePublished": "2019-01-01"}
ANN = ("Ann", "2020-01-02T00:00:00Z")
NOTHING = ("", None)
CASES = {
    "property": (
        '<meta name=Author content=Ann><meta property="article:published_time" content=2020-01-02>',
        ANN,
    ),
    "dublin-core": (
        '<meta name="DC.Creator" content=Ann><meta name="dcterms.issued" content=2020-01-02>',
        ANN,
    ),
    "list": (script([{"@type": "WebSite", **OTHER}, article()]), ANN),
    "graph-with-a-reference": (
        script({"@graph": [{"@type": "Person", "@id": "#a", "name": "Ann"}, article(author={"@id": "#a"})]}),
        ANN,
    ),
    "main-entity": (script({"@type": "WebPage", "mainEntity": article()}), ANN),
    "comment": (script([{"@type": "Comment", **OTHER}, article(comment=[OTHER])]), ANN),
    "related-article": (
        script([article(url="/other", **OTHER), article(url="https://a.test/dir/page/")]),
        ANN,
    ),
    "only-a-related-article": (script(article(mainEntityOfPage={"@id": "http://a.test/other"})), NOTHING),
    "named-by-its-canonical": ('<link rel=canonical href="/c">' + script(article(url="/c")), ANN),
    "teasers": (script([article(headline="A"), article(headline="B")]), NOTHING),
    "embedded-video": (script({"@type": "VideoObject", **OTHER}), NOTHING),
    "broken-script": ('<script type="application/ld+json">{"a":</script>' + script(article()), ANN),
    "deep-script": (f'<script type="application/ld+json">{"[" * 50_000}</script>' + script(article()), ANN),
    "odd-values": (script([7, {"@type": {}, "@id": [], "url": [[{}]], "author": [[None]]}, article()]), ANN),
    "impossible-date": (
        script(article(datePublished="0001-01-01")) + "<meta name=date content=2020-01-02>",
        ANN,
    ),
    "profile-address": ('<meta property="article:author" content="https://b.test/ann">', NOTHING),
    "microdata-of-a-comment": (
        '<div itemtype="https://schema.org/Comment"><time itemprop=datePublished datetime=2019-01-01></time></div>',
        NOTHING,
    ),
    "template": ("<template><meta name=author content=Bob></template>", NOTHING),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_author_and_date_are_the_pages_own(body, expected):
    found = parse(body)
    assert (found.author, rfc3339(found.published_at)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<html lang="PT_br"><meta property="og:locale" content="de_DE">', "pt-BR"),
        ('<html lang="{{lang}}"><meta property="og:locale" content="de_DE">', "de-DE"),
        ('<meta http-equiv="Content-Language" content="fr">', "fr"),
        (script(article(inLanguage="ja")), "ja"),
        ("<p>Short</p>", "nl"),
    ],
)
def test_the_page_declares_its_language_ahead_of_the_header(body, expected):
    assert parse(body, content_language="nl").language == expected


def test_title_description_and_modified_date():
    found = parse(
        '<meta property="og:title" content="T"><meta property="og:description" content=" a\n b "><h1>H</h1>'
        + script(
            article(author=["Ann &amp; Al", {"name": "B\ud800"}], dateModified="2021-03-04T05:00:00+01:00")
        )
    )
    assert (found.title, found.description, found.author) == ("T", "a b", "Ann & Al, B\ufffd")
    assert rfc3339(found.modified_at) == "2021-03-04T04:00:00Z"
    assert parse('<title>Own</title><meta property="og:title" content="T">').title == "Own"
    assert not parse("<p>a", last_modified="Fri, 03 Jan 2020 00:00:00 GMT").modified_at


SIGNED = '<time datetime="2020-01-01T00:00:00Z">Then</time> <a rel="author" href="/ann">Ann</a>'


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        (f"<article><header><h1>T</h1>{SIGNED}</header></article>", True),
        (f"<article><h1>T</h1><p>Text</p><footer>{SIGNED}</footer></article>", True),
        (f'<main><h1>T</h1><div class="post-date">{SIGNED}</div></main>', True),
        (f"<article><h1>T</h1><article><header>{SIGNED}</header></article></article>", False),
        (f"<main><h1>Archive</h1>{f'<article><header>{SIGNED}</header></article>' * 2}</main>", False),
        (
            '<article><h1>T</h1><p>Text</p><p>It began <time datetime="2020-01-01">then</time>.</article>',
            False,
        ),
    ],
)
def test_a_byline_counts_if_it_is_that_of_the_pages_own_post(body, is_read):
    found = parse(body)
    assert (found.published_at, found.author) == ((1577836800, "Ann") if is_read else (0, ""))


@pytest.mark.parametrize("kind", ["Corporation", "Restaurant", "CollegeOrUniversity"])
def test_an_organisation_is_not_the_page(kind):
    entity = f'{{"@type": "{kind}", "description": "Since 1900"}}'
    assert parse(f'<script type="application/ld+json">{entity}</script><p>Text').description == ""
