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
