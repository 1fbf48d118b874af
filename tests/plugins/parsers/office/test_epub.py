import pytest

from crawlerd.plugins.parsers.base import ParseError
from tests.support.documents import epub, markdown
from tests.support.parsing import parse


def test_chapters_are_in_spine_order():
    body = epub(
        {
            "z": '<h1>One</h1><p>caf&eacute;<a epub:type="noteref" href="#n">1</a> <a href="a.xhtml">next</a></p>',
            "a": '<ol><li><p><a href="http://b.test/">out</a></p></li></ol><pre>a\n  ```</pre><script>x</script>',
        },
        "<dc:title>Book</dc:title><dc:creator>Ann</dc:creator><dc:creator>Bo</dc:creator><dc:date>2020</dc:date>"
        "<dc:description>&lt;p>Short&lt;/p></dc:description>",
    )
    found = parse(body, "")
    assert found.text == "One\n\ncafé next\n\nout\n\na\n  ```"
    assert (found.title, found.author, found.description, found.published_at) == (
        "Book",
        "Ann, Bo",
        "Short",
        1577836800,
    )
    assert [link.url for link in found.outlinks] == ["http://b.test/"]
    assert markdown(body) == "# One\n\ncafé next\n\n1. [out](http://b.test/)\n\n````\na\n  ```\n````"


@pytest.mark.parametrize(
    ("chapter", "text"),
    [
        ("<p>a<br>b</p><p>c</p>", "a\nb\n\nc"),
        ("<p>R & D<img src=x><i> one<p>two", "R & D one\n\ntwo"),
        ('<script src="a.js"/><p><a id="b"/>café</p>', "café"),
        ('<p a"b=c>one<o:p></o:p> \x01two</p>', "one two"),
        ("<div>one</div><div>two</div>three", "one\n\ntwo\n\nthree"),
        ('<p><math display="block"><mi>x</mi></math></p>', "x"),
        ("<dl><dt>term</dt><dd>sense</dd></dl>", "term\n\nsense"),
        ("<p><ruby>図<rp>(</rp><rt>と</rt></ruby>書館</p>", "図書館"),
        ('<p>zeppelin<sup>1</sup> ship<sup><a href="#n">2</a></sup></p>', "zeppelin 1 ship"),
        ("<p><m:math><m:mfrac><m:mn>1</m:mn><m:mn>2</m:mn></m:mfrac></m:math></p>", "\\frac{1}{2}"),
    ],
)
def test_a_chapter_is_read_as_a_browser_would(chapter, text):
    assert parse(epub({"a": chapter}), "").text == text


def encrypted(algorithm):
    xml = (
        f'<encryption><EncryptedData><EncryptionMethod Algorithm="{algorithm}"/></EncryptedData></encryption>'
    )
    return epub({"a": "words"}, files={"META-INF/encryption.xml": xml})


def test_drm_is_refused_and_scrambled_fonts_are_not():
    assert parse(encrypted("http://www.idpf.org/2008/embedding"), "").text == "words"
    with pytest.raises(ParseError, match="DRM"):
        parse(encrypted("http://www.w3.org/2001/04/xmlenc#aes128-cbc"), "")


def test_the_deepest_xml_that_is_allowed_is_read():
    assert parse(epub({"a": f"{'<div>' * 250}deep{'</div>' * 250}"}), "").text == "deep"
