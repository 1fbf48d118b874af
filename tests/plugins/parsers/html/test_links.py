import pytest

from tests.support.parsing import parse


@pytest.mark.parametrize(
    ("markup", "is_followed"),
    [
        ('<link rel="Next" href="/x">', True),
        ('<link rel="sitemap" href="/x">', True),
        ('<link rel="alternate" hreflang="de" href="/x">', True),
        ('<link rel="alternate" type="application/atom+xml" href="/x">', True),
        ('<object data="/x" type="application/pdf"></object>', True),
        ('<embed src="/x">', True),
        ('<svg><a xlink:href="/x"><text>go</text></a></svg>', True),
        ('<link rel="next nofollow" href="/x">', False),
        ('<link rel="alternate stylesheet" href="/x">', False),
        ('<link rel="alternate" type="application/json" href="/x">', False),
        ('<object data="/x" type="image/svg+xml"></object><embed src="/x.swf">', False),
    ],
)
def test_other_ways_to_name_a_document(markup, is_followed):
    assert [link.url for link in parse(markup).outlinks] == (["http://a.test/x"] if is_followed else [])
