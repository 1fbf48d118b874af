import pytest

from crawlerd.model.records import Content
from crawlerd.plugins.parsers.html.assets import assets_in
from crawlerd.plugins.parsers.html.tree import parse_tree


def found_in(markup):
    return assets_in(parse_tree(Content("http://h/", markup.encode(), "text/html")))


@pytest.mark.parametrize(
    ("markup", "hrefs"),
    [
        ("<link rel='Alternate StyleSheet' href=a><link rel='shortcut icon' href=b>", "a b"),
        ("<link rel=modulepreload href=a><link rel=preload imagesrcset='b 1x'>", "a b"),
        ("<link rel=canonical href=a><link rel=preconnect href=b><link rel=prefetch href=c><a href=d>", ""),
        ("<script src=a></script><script type=module>import './b'</script>", "a ./b"),
        ("""<script type=importmap>{"imports": {"x": "/a", "y/": "/b/"}}</script>""", "/a"),
        ("<script type=importmap>[</script>", ""),
        ("<img src=a data-src=b srcset='c 1x,d,e.png 2x, f, g 100w ,'>", "a b c d,e.png f g"),
        ("<picture><source srcset=a><img src=b></picture><noscript><img src=c></noscript>", "a b c"),
        ("<video poster=a src=film><source src=film><track src=b></video>", "a b"),
        ("<style>@import 'a'</style><p style='background: url(&quot;b&quot;)'>", "a b"),
        ("<svg><use xlink:href=a /><image href=b /></svg>", "a b"),
        ("<input type=image src=a><input src=no><object data=b.svg></object><embed src=c.pdf>", "a b.svg"),
    ],
)
def test_assets_of_a_page(markup, hrefs):
    assert [href for href in found_in(markup)[0] if href] == hrefs.split()


def test_a_page_s_scripts_give_guesses_but_its_metadata_does_not():
    markup = """<script type=application/json>["js/a.js"]</script>
        <script type=application/ld+json>["/b.png"]</script>"""
    assert found_in(markup)[1] == ["js/a.js"]
