import pytest

from crawlerd.parsers.base import ParseError
from tests.support.parsing import parse


@pytest.mark.parametrize("declared", ["", "application/octet-stream", "text/plain", "image/png"])
def test_mislabelled_html_is_read(declared):
    assert parse("<!DOCTYPE html><title>T</title><p>x", declared).title == "T"


def test_binary_labelled_as_html_is_not_text():
    with pytest.raises(ParseError, match="no parser"):
        parse(bytes(range(256)) * 8)
