import pytest

from tests.support.parsing import parse

XHTML = "application/xhtml+xml"


def urls(found):
    return [link.url.removeprefix("http://a.test") for link in found.outlinks]


def test_inert_parts():
    found = parse(
        '<template><base href="/b/"><meta name=robots content=noindex><a href=t>t</a><title>t</title></template>'
        '<svg><title>s</title><desc>d</desc><metadata>m</metadata><base href="/s/"/><link rel=canonical href=c /></svg>'
        "<math><mi>x</mi><annotation>tex</annotation><annotation-xml>xml</annotation-xml></math> <a href=a>A</a>"
    )
    assert (found.text, found.other_text, found.title) == ("$x$ A", "", "")
    assert (urls(found), found.noindex, found.canonical) == (["/dir/a"], False, "")


def test_a_declared_shadow_tree_is_shown():
    found = parse('<div><template shadowrootmode="open"><a href="a">shown</a></template></div>')
    assert (found.text, urls(found)) == ("shown", ["/dir/a"])


def test_xhtml():
    body = '<html><head><title/><script src="s"/></head><body><p>a&nbsp;<![CDATA[<b> & c]]><br/>d</p></body></html>'
    assert parse(body, XHTML).text == "a <b> & c\nd"


@pytest.mark.parametrize("content_type", ["text/html", XHTML])
def test_the_encoding_in_an_xml_declaration(content_type):
    assert (
        parse('<?xml version="1.0" encoding="koi8-r"?><p>да</p>'.encode("koi8-r"), content_type).text == "да"
    )


def test_an_unknown_charset_in_the_header_is_passed_over():
    assert parse("<meta charset=koi8-r>да".encode("koi8-r"), "text/html; charset=none").text == "да"


@pytest.mark.parametrize(
    ("charset", "href", "url"),
    [
        ("windows-1252", "/s?q=café", "/s?q=caf%E9"),
        ("windows-1252", "/é?é#é", "/%C3%A9?%E9"),
        ("windows-1252", "/s?q=&#1078;", "/s?q=%26%231078%3B"),
        ("shift_jis", "/s?q=あ", "/s?q=%82%A0"),
        ("utf-16le", "/s?q=café", "/s?q=caf%C3%A9"),
        ("utf-8", "/s?q=café", "/s?q=caf%C3%A9"),
    ],
)
def test_a_query_is_sent_in_the_encoding_of_the_page(charset, href, url):
    assert urls(parse(f'<a href="{href}">x</a>'.encode(charset), f"text/html; charset={charset}")) == [url]


@pytest.mark.parametrize(
    "tag", ["<div>", "<span><x-y>", "<table><tr><td>", "<ul><li>", "<section><h2>a</h2>"]
)
@pytest.mark.parametrize("depth", [125, 250, 505, 2000])
def test_deep_pages_are_read_whole(tag, depth):
    found = parse(tag * depth + "<p>deep <a href=a>link</a><script>code</script>")
    assert found.text.endswith("deep link")
    assert found.outlinks[0].anchor == "link"
