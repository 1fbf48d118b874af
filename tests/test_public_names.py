import pytest

import crawlerd


@pytest.mark.parametrize("name", sorted({*crawlerd.__all__, "IndexLost", "Page", "Settings", "Slot"}))
def test_each_public_name_is_exported(name):
    assert name in crawlerd.__all__
    assert getattr(crawlerd, name) is not None


def test_no_other_name_is():
    assert sorted(crawlerd._HOMES) == sorted(crawlerd.__all__)
    assert not hasattr(crawlerd, "Client")
