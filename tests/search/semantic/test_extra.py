import sys

import pytest

from crawlerd.model.errors import UsageError


def test_a_missing_extra_stops_the_start_and_says_what_to_install(crawler, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    crawler.settings["search.semantic"] = True
    with pytest.raises(UsageError, match=r"the extra `semantic`: .* 'onnxruntime>="):
        crawler.daemon()
    assert not crawler.directory.exists()
