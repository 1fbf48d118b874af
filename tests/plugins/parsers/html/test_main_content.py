import gc

import pytest

from crawlerd.core.messages import Lease
from crawlerd.model.errors import UsageError
from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html.parser import HtmlParser
from crawlerd.settings.schema import Settings, Site
from tests.support.parsing import parse
from tests.support.web import Reply

PROSE = "Quinces ripen late in the autumn, and they keep for many weeks in a cool and airy room."
ARTICLE = f'<h1>Quinces</h1><p>{PROSE} See <a href="/pears">pears</a>.</p><h2>Jelly</h2><p>{PROSE}</p>'
TEXT = f"Quinces\n\n{PROSE} See pears.\n\nJelly\n\n{PROSE}"
LAYOUTS = {
    "landmarks": "<header>{menu}</header><main><nav>{crumbs}</nav>{article}<nav>{pager}</nav></main><footer>{date}</footer>",
    "names": '<div id="sidebar">{menu}</div><div class="breadcrumbs">{crumbs}</div>{article}'
    '<div class="pager">{pager}</div><div class="pageFooter">{date}</div>',
    "no-names": "<ul>{menu}</ul><p>{crumbs}</p>{article}<p>{pager}</p><p>{date}</p>",
    "within-main": "<ul>{menu}</ul><main><div>{crumbs}</div><div>{article}<div>{pager}</div><div>{date}</div></div></main>",
    "table": "<table><tr><td>{menu}<td><p>{crumbs}</p>{article}<p>{pager}</p></table><div>{date}</div>",
}


def with_site(body, **site):
    settings = Settings(sites=(Site(url="http://b.test/"), Site(url="http://a.test/", **site)))
    return HtmlParser(Context(settings)).parse(Content("http://a.test/", body.encode(), "text/html"))


@pytest.mark.parametrize("entries", [2, 40])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_furniture_changes_neither_text_nor_content_links(layout, entries):
    found = parse(
        LAYOUTS[layout].format(
            menu="".join(f'<li><a href="/m{n}">Entry {n}</a>' for n in range(entries)),
            crumbs=f'<a href="/">Home</a> &gt; Fruit {entries}',
            article=ARTICLE,
            pager=f'<a href="/p{entries}">Previous: apples</a> | <a href="/n">Next: plums</a>',
            date=f"Last modified: 2024-03-{entries}",
        )
    )
    assert (found.text, found.headings) == (TEXT, ["Quinces", "Jelly"])
    assert found.content_links == ["http://a.test/pears"]
    assert "http://a.test/m1" in {link.url for link in found.outlinks}
    assert all(words in found.other_text for words in ("Entry 1", "Home", "Next: plums", "Last modified"))
    assert "Quinces" not in found.other_text


@pytest.mark.parametrize(
    "part",
    [
        "<details><summary>More</summary>kept</details>",
        '<div role="tabpanel" hidden>kept</div>',
        '<div class="tab" style="display: none">kept</div>',
        '<aside class="footnote">kept</aside>',
        '<section id="related-work"><h2>Related work</h2>kept</section>',
        '<table><tr><th>Who<tr><td class="author">kept</table>',
        '<p>Open the <span class="menu">kept</span> menu.</p>',
        '<h2>See also</h2><ul><li><a href="/a">kept</a><li><a href="/b">too</a></ul>',
        '<ul class="nav" role="tablist"><li class="nav-item"><button role="tab">kept</button></ul>',
        '<div class="tab-pane" id="nav-profile" hidden>kept</div>',
        '<button class="accordion">kept?</button><div class="panel">Yes</div>',
        '<div id="login"><h2>Login</h2><p>kept</p></div>',
        '<div class="line"><span class="comment">// kept</span></div>',
        '<aside class="footnote"><a href="#back">1</a><p><a href="/a">kept</a></p></aside>',
        '<ul><li><a href="/a.zip">kept</a><li><a href="/a.tar.gz">too</a></ul>',
        '<p>Next, run <a href="/a">what you kept</a>.</p>',
        "<p>The last update kept model 3 from starting.</p>",
    ],
)
def test_content_that_may_look_like_furniture(part):
    assert "kept" in parse(ARTICLE + part).text


@pytest.mark.parametrize("wrapper", ['<div class="sidebar-layout">', "<nav>", "<form>", "<noscript>"])
def test_a_wrapper_of_the_whole_page_is_no_furniture(wrapper):
    assert parse(f"<body><footer>Imprint</footer>{wrapper}{ARTICLE}").text == TEXT


@pytest.mark.parametrize("page", ["<main>{}</main>", '<div id="page">{}</div>'])
@pytest.mark.parametrize(
    "article",
    [
        "<h1>Quinces</h1><p>Ripe.</p>{part}",
        "<h1>Quinces</h1>{part}<div>{long}</div>",
        "<h1>Quinces</h1><div>{long}</div>{part}",
    ],
)
@pytest.mark.parametrize(
    "part",
    [
        '<div class="menu"><h2>Starters</h2><ul><li>Soup, kept warm: 6</ul></div>',
        '<div class="bio"><img src=a.jpg><p>Ann has kept bees for years. <a href="mailto:a@a.test">Mail</a></div>',
        '<div class="cookies"><p>They can be kept for a week.</div>',
        "<figure><img src=a.jpg><figcaption>Quinces kept in straw</figcaption></figure>",
        '<div class="caption">Quinces kept in straw</div>',
        "<aside><b>Warning:</b> raw pips must be kept from children.</aside>",
        '<div class="right"><h2>Hours</h2><p>Kept short in winter</div>',
        "<div><button>How are they kept?</button><div hidden>In straw.</div></div>",
        '<section><div class="block">A kept <a href="/object">mutable object wrapper</a>.</div></section>',
    ],
)
def test_no_name_or_place_removes_text_from_the_content(page, article, part):
    body = page.format(article.format(part=part, long=f"<p>{PROSE}" * 20))
    assert "kept" in parse(f'<nav><a href="/">Home</a></nav>{body}<footer>Imprint</footer>').text.lower()


def test_a_second_column_stays_on_a_page_without_main():
    assert (
        "Daily"
        in parse(f"<div><div class=left>{ARTICLE}</div><div class=right><p>Daily 9-5</div></div>").text
    )


def test_an_index_stays_though_a_heading_follows_it():
    index = "".join(f'<li><a href="/{n}">Fruit number {n}</a>' for n in range(20))
    assert "Fruit number 0" in parse(f"<div><ul>{index}</ul></div><h3>Formats</h3><p>None").text


def test_ruby_readings_do_not_split_their_word():
    found = parse(
        "<h1><ruby>図<rt>と</rt></ruby><ruby>書<rp>(</rp><rt>しょ</rt><rp>)</rp>館<rt>かん</rt></ruby>へ</h1>"
    )
    assert (found.text, found.headings, found.word_parts) == ("図書館へ", ["図書館へ"], ["としょかん"])
    assert "図書館" in found.markdown


def test_a_price_and_a_table_of_facts_stay_beside_a_long_description():
    found = parse(
        '<div><h1>Hose</h1><a href="/acme">Acme</a><div>12,99 €</div></div>'
        f"<div class=about>{f'<p>{PROSE}' * 5}</div><div><table><tr><td>Length<td>20 m</table></div>"
    )
    assert found.text.replace(f"{PROSE}\n\n", "") == "Hose\n\n12,99 €\n\nLength 20 m"


@pytest.mark.parametrize(
    ("body", "text"), [("<h2>Hours</h2><p>Daily.", "Hours\n\nDaily."), (f"<p>{PROSE}", PROSE)]
)
def test_a_page_without_h1_loses_its_unnamed_menu(body, text):
    found = parse(f'<div><p><a href="/">Home</a> | <a href="/about">About</a></p>{body}</div>')
    assert (found.text, found.other_text) == (text, "Home | About")


def test_a_list_without_a_heading_is_no_menu():
    assert (
        "Plums" in parse('<ul><li><a href="/a">Pears</a><li><a href="/b">Plums</a></ul><p>Served by us').text
    )


@pytest.mark.parametrize(
    ("body", "text"), [("<p>Last updated 2020", "Last updated 2020"), ('<div><a href="/a">Next</a>', "Next")]
)
def test_a_page_keeps_its_only_text(body, text):
    assert parse(body).text == text


def test_a_raised_number_is_no_part_of_the_word_before_it():
    assert parse("<p>zeppelin<sup>1</sup> 2<sup>31</sup> 1<sup>st</sup>").text == "zeppelin 1 2 31 1st"


def test_an_article_that_refreshes_at_once_is_no_redirect():
    found = parse(f'<meta http-equiv=refresh content="0; url=/login">{ARTICLE * 3}')
    assert (found.redirect, found.outlinks[0].url) == ("", "http://a.test/login")


def test_links_are_the_content_of_a_list():
    items = "".join(f'<li><a href="/{n}">Fruit {n}</a>' for n in range(5))
    found = parse(f'<nav><a href="/">Home</a></nav><h1>Index</h1><ul>{items}</ul>')
    assert found.content_links == [f"http://a.test/{n}" for n in range(5)]


def test_headings_lose_their_tools():
    found = parse(
        '<h2>One<a href="#one">¶</a></h2><h2>Two<span class="editLink">[<a href="?e">edit</a>]</span></h2>'
    )
    assert (found.headings, found.text) == (["One", "Two"], "One\n\nTwo")


def test_a_site_names_its_main_content():
    body = f"{ARTICLE}<aside class=x>one<i>ad</i><b class=x>two</b></aside><span class=x>three</span>"
    found = with_site(body, main=".x", drop=("i",))
    assert (found.text, found.unmatched) == ("one two\n\nthree", [])
    assert found.other_text == f"{TEXT}\n\nad"


def test_a_main_that_matches_nothing_falls_back_and_is_counted():
    found = with_site(f"<nav>Menu</nav>{ARTICLE}<p class=x>out", main="#none", drop=(".x",))
    assert (found.text, found.unmatched) == (TEXT, ["sites[1].main"])


@pytest.mark.parametrize("main", ["#app", "title", "script"])
def test_a_main_that_shows_no_text_falls_back_and_is_counted(main):
    found = with_site(f"<title>t</title><div id=app> <script>go()</script></div>{ARTICLE}", main=main)
    assert (found.text, found.unmatched) == (TEXT, ["sites[1].main"])


@pytest.mark.parametrize("main", ["html", "body", "*"])
def test_a_main_that_is_the_whole_page(main):
    found = with_site("<title>t</title><nav>Menu</nav>text", main=main)
    assert (found.text, found.other_text) == ("Menu\n\ntext", "")


@pytest.mark.parametrize(("key", "value"), [("main", "div["), ("main", ""), ("drop", ("p", "a:nonsense"))])
def test_a_wrong_selector_names_its_setting(key, value):
    with pytest.raises(UsageError, match=rf"sites\[1\]\.{key}: "):
        with_site("", **{key: value})


def test_a_parse_leaves_no_cycle_that_would_hold_the_tree(sim):
    sim.open().pages["http://a.test/"] = Reply("<nav>menu</nav><div><h1>Title</h1><p>Some words</p></div>")
    sim.inject("a")
    lease = Lease("http://a.test/", 0.0, sim.datum("a"), 0.0)
    sim.report(lease)
    gc.collect()
    gc.disable()
    try:
        assert sim.report(lease).outcome.page
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_prose_beside_a_form_stays():
    part = "<div><p>Switch off the power first.</p><form><input><button>Go</button></form></div>"
    found = parse(f"<main>{ARTICLE}{part}{f'<p>{PROSE}</p>' * 15}</main>")
    assert ("Switch off" in found.markdown, "Go" in found.markdown) == (True, False)


@pytest.mark.parametrize("name", ["edition", "editorial", "edit"])
def test_a_name_removes_nothing_from_a_heading(name):
    found = parse(f'<h2><span class="{name}">The <a href="/e">new</a> edition</span></h2><p>{PROSE}</p>')
    assert found.headings == ["The new edition"]


@pytest.mark.parametrize("reading", ["としょ", "<rt>と</rt><rt>しょ</rt>"])
def test_a_container_of_readings_is_no_text(reading):
    found = parse(f"<p><ruby><rb>図</rb><rb>書</rb><rtc>{reading}</rtc></ruby>館</p>")
    assert (found.text, found.markdown) == ("図書館", "図書(としょ)館")
    assert "としょ" in found.word_parts


def test_hidden_microdata_is_no_content():
    copy = '<span class="hidden"><span itemprop="image">/quince.png</span></span>'
    assert parse(f"<main>{ARTICLE}{copy}</main>").text == TEXT
