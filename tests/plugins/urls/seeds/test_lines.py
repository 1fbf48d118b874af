import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlerd.plugins.urls.seeds.lines import BadLine, SeedLines
from tests.support.fuzzing import pieces


@settings(max_examples=400)
@given(
    st.lists(
        pieces(
            "http://",
            "a.test",
            "\t",
            ",",
            ";",
            '"',
            " ",
            "=",
            "nutch.score",
            "url",
            "_maxdepth_",
            "1",
            "inf",
            "#",
        ),
        max_size=3,
    )
)
@pytest.mark.slow
def test_fuzz_seed_lines(lines):
    reader = SeedLines()
    for line in lines:
        with contextlib.suppress(BadLine):
            seed = reader.parse(line)
            assert seed is None or ("://" in seed.url and (seed.score or 0) >= 0)
