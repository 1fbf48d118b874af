import random

import pytest

from crawlerd.util.diffs import count_lines, unified_diff
from tests.support.patching import patched

LINES = ["a\n", "b\n", "\n", "c\r\n", "--- d\n", "e\x0cf\u2028g\n", "@@ -1 +1 @@\n", "\\ h\n"]


def test_patch_turns_the_old_text_into_the_new():
    pick = random.Random(1)
    for _ in range(100):
        old, new = (
            "".join(pick.choices(LINES, k=pick.choice([0, 1, 5, 30]))) + pick.choice(["", "end"])
            for _ in "ab"
        )
        assert patched(old, unified_diff(old, new, "old", "new")) == new


@pytest.mark.parametrize("pattern", ["same", "row {odd}", "line {number}"])
def test_a_few_edits_in_a_long_page_give_a_short_diff(pattern):
    lines = [pattern.format(number=number, odd=number % 2) for number in range(30_000)]
    old = "\n".join(lines)
    new = "\n".join(["first", *lines[1:10_000], *lines[10_001:-5], "last", *lines[-5:]])
    diff = unified_diff(old, new, "old", "new")
    assert patched(old, diff) == new
    assert len(diff) < 1000


def test_a_line_added_at_the_end_is_one_line():
    assert count_lines("a\n\nb", "a\n\nb\nc") == (1, 0)


@pytest.mark.slow
def test_a_diff_that_is_too_hard_to_shorten_is_still_right():
    pick = random.Random(1)
    old, new = ("\n".join(pick.choices("abc", k=100_000)) for _ in "ab")
    assert patched(old, unified_diff(old, new, "old", "new")) == new
