import pytest

from tests.support.parsing import parse


@pytest.mark.parametrize(
    ("meta", "header", "noindex"),
    [
        ('<meta name="robots" content="none">', "", True),
        ('<meta name="crawlerd" content="noindex">', "", True),
        ('<meta name="otherbot" content="noindex">', "", False),
        ('<meta name="robots" content="max-image-preview: none">', "", False),
        ("", "NoIndex", True),
        ("", "otherbot: nofollow, noindex", False),
        ("", "otherbot: nofollow\nnoindex", True),
        ("", "crawlerd: noindex", True),
    ],
)
def test_noindex(meta, header, noindex):
    assert parse(meta + "<p>x", x_robots_tag=header).noindex is noindex


@pytest.mark.parametrize(
    ("value", "link", "is_redirect"),
    [
        ("0; url=/o'brien", "/o'brien", True),
        ("0;URL='/new' ignored", "/new", True),
        ("0, /new", "/new", True),
        ("5; url=/new", "/new", False),
        ("no-cache", None, False),
        ("30", None, False),
        ("0; url=page#top", None, False),
        ("0; url=javascript:go()", None, False),
    ],
)
def test_refresh(value, link, is_redirect):
    links = [f"http://a.test{link}"] if link else []
    for found in (parse(f'<meta http-equiv=refresh content="{value}">'), parse("<p>x", refresh=value)):
        assert [outlink.url for outlink in found.outlinks] == links
        assert found.redirect == (links[0] if is_redirect else "")


@pytest.mark.parametrize("before", ["", "<img src=pixel>"])
def test_a_refresh_for_readers_without_scripts_is_only_a_link(before):
    found = parse(
        f'<head><noscript>{before}<meta http-equiv=refresh content="0;url=/plain"></noscript></head>Text'
    )
    assert (found.redirect, found.outlinks[0].url, found.text) == ("", "http://a.test/plain", "Text")
