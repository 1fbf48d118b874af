import pytest

from crawlerd.model.records import CrawlDatum, Page, Parse, rfc3339
from crawlerd.plugins.parsers.dates import declared_time, last_modified_at

NOW = 1_700_000_000.0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2020-01-02T03:04:05.678-0700", "2020-01-02T10:04:05Z"),
        (" 2020-01-02 03:04:05 UTC", "2020-01-02T03:04:05Z"),
        ("20200102", "2020-01-02T00:00:00Z"),
        ("2020/1/2", "2020-01-02T00:00:00Z"),
        ("Thu, 02 Jan 2020 03:04:05 +0100", "2020-01-02T02:04:05Z"),
        ("January 2nd, 2020 3:04 PM", "2020-01-02T00:00:00Z"),
        ("2 Jan. 2020", "2020-01-02T00:00:00Z"),
        ("01/02/2020", None),
        ("January 2020", None),
        ("2020-02-30", None),
        ("1970-01-01T01:00:00Z", None),
        ("0001-01-01T00:00:00+05:00", None),
        ("", None),
    ],
)
def test_declared_time(text, expected):
    assert rfc3339(declared_time(text)) == expected


@pytest.mark.parametrize(
    ("declared", "header", "expected"),
    [
        pytest.param(5e8, "Sun, 09 Sep 2001 01:46:40 GMT", 5e8, id="declared"),
        pytest.param(0, "Sun, 09 Sep 2001 01:46:40 GMT", 1e9, id="earlier-header"),
        pytest.param(0, "Tue, 14 Nov 2023 22:13:20 GMT", 1.5e9, id="later-header"),
        pytest.param(0, "", 1.5e9, id="no-header"),
    ],
)
def test_last_modified_at(declared, header, expected):
    datum = CrawlDatum(fetched_at=NOW, modified_at=1.5e9, page=Page(NOW, "", "", "", last_modified=header))
    assert last_modified_at(Parse(modified_at=declared), datum) == expected
