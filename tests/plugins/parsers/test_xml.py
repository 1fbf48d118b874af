import pytest

from crawlerd.plugins.parsers.base import ParseError
from tests.support.parsing import parse


def test_entities_are_neither_expanded_nor_loaded(tmp_path):
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    with pytest.raises(ParseError, match="entity bomb"):
        parse(f'<!DOCTYPE r [<!ENTITY e0 "ha">{laughs}]><r>&e11;</r>', "text/xml")
    (tmp_path / "secret").write_text("hunter2")
    assert (
        parse(f'<!DOCTYPE r [<!ENTITY e SYSTEM "file://{tmp_path}/secret">]><r>a &e; b</r>', "text/xml").text
        == "a &e; b"
    )
