"""Unified diffs, in time that grows about as the texts do. difflib's own matching is quadratic.

Lines that occur once in each text are matched first, as in patience diff. The stretches between them are matched by
Myers's algorithm, piece by piece, until a budget is spent.
The rest counts as replaced, so a diff may be long but is always correct.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import pairwise

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # As for `patch`, only a line feed ends a line.
_SPARE_STEPS = 500_000
_STEPS_PER_LINE = 4
_STEPS_PER_SEARCH = 20_000

Pair = tuple[int, int]  # A line's index in the old text, and in the new one.
_Chain = tuple[Match, "_Chain"] | None  # A linked list, the last match first.


def unified_diff(old: str, new: str, old_label: str, new_label: str) -> str:
    """Empty if the texts are equal."""
    if old == new:
        return ""
    matcher = Matcher(_LINE.findall(old), _LINE.findall(new))
    lines = [f"--- {old_label}\n", f"+++ {new_label}\n"]
    for hunk in matcher.get_grouped_opcodes():
        lines.append(f"@@ -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@\n")
        for tag, old_start, old_end, new_start, new_end in hunk:
            sign = " " if tag == "equal" else "-"
            lines += [sign + line for line in matcher.old[old_start:old_end]]
            if tag != "equal":
                lines += ["+" + line for line in matcher.new[new_start:new_end]]
    return "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in lines)


def count_lines(old: str, new: str) -> tuple[int, int]:
    """How many lines were added, and how many removed. A last line that only gains a line feed is the same."""
    matcher = Matcher(_LINE.findall(old and f"{old}\n"), _LINE.findall(new and f"{new}\n"))
    same = sum(block.size for block in matcher.get_matching_blocks())
    return len(matcher.new) - same, len(matcher.old) - same


def _range(start: int, end: int) -> str:
    return f"{start + 1},{end - start}" if end > start else f"{start},0"


class Matcher(SequenceMatcher[str]):
    """Gives difflib the matching lines or words, which it then turns into edits and hunks."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old = old
        self.new = new
        self._steps_left = _SPARE_STEPS + _STEPS_PER_LINE * (len(self.old) + len(self.new))

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[list[int]] = []
        following = None
        for pair in self._pairs():
            if pair == following:
                blocks[-1][2] += 1
            else:
                blocks.append([*pair, 1])
            following = pair[0] + 1, pair[1] + 1
        return [*map(Match._make, blocks), Match(len(self.old), len(self.new), 0)]

    def _pairs(self) -> Iterator[Pair]:
        end = len(self.old), len(self.new)
        for start, stop in pairwise([(-1, -1), *_unique_pairs(self.old, self.new), end]):
            yield from self._pairs_within(range(start[0] + 1, stop[0]), range(start[1] + 1, stop[1]))
            if stop != end:
                yield stop

    def _pairs_within(self, old: range, new: range) -> Iterator[Pair]:
        # Lines that only one side has cannot match, and leaving them out saves most of the search.
        shared = {self.old[i] for i in old} & {self.new[j] for j in new}
        old_places = [i for i in old if self.old[i] in shared]
        new_places = [j for j in new if self.new[j] in shared]
        old_lines = [self.old[i] for i in old_places]
        new_lines = [self.new[j] for j in new_places]
        if old_lines == new_lines:
            yield from zip(old_places, new_places, strict=True)
            return
        for i, j, size in self._common_runs(old_lines, new_lines):
            yield from zip(old_places[i : i + size], new_places[j : j + size], strict=True)

    def _common_runs(self, old: list[str], new: list[str]) -> Iterator[Match]:
        i = j = 0
        while i < len(old) and j < len(new) and self._steps_left > 0:
            i, j, runs = self._search(old, new, i, j)
            yield from _unlinked(runs)

    def _search(self, old: list[str], new: list[str], i: int, j: int) -> tuple[int, int, _Chain]:
        """Myers, "An O(ND) Difference Algorithm and Its Variations" (1986), from these lines on.

        A search that takes too long gives the path that has come furthest, and where that ends.
        """
        first_diagonal = i - j
        give_up_at = self._steps_left - _STEPS_PER_SEARCH
        # For each diagonal, i - j: the furthest i, and the runs on the way there.
        reach: dict[int, tuple[int, _Chain]] = {
            first_diagonal + 1: (i - 1, None),
            first_diagonal - 1: (i - 1, None),
        }
        edits = 0
        while self._steps_left > give_up_at:
            for diagonal in range(first_diagonal - edits, first_diagonal + edits + 1, 2):
                inserted = reach.get(diagonal + 1, (-1, None))
                deleted = reach.get(diagonal - 1, (-2, None))
                start, runs = inserted if inserted[0] > deleted[0] else (deleted[0] + 1, deleted[1])
                i = start
                while i < len(old) and i - diagonal < len(new) and old[i] == new[i - diagonal]:
                    i += 1
                if i > start:
                    runs = (Match(start, start - diagonal, i - start), runs)
                self._steps_left -= 1 + i - start
                if i >= len(old) and i - diagonal >= len(new):
                    return i, i - diagonal, runs
                reach[diagonal] = i, runs
                if self._steps_left <= give_up_at:
                    break
            edits += 1
        diagonal, (i, runs) = max(reach.items(), key=lambda item: 2 * item[1][0] - item[0])
        return i, i - diagonal, runs


def _unlinked(chain: _Chain) -> list[Match]:
    matches = []
    while chain:
        match, chain = chain
        matches.append(match)
    return matches[::-1]


def _unique_pairs(old: list[str], new: list[str]) -> list[Pair]:
    """The longest sequence of lines that occur once in each text, and in the same order."""
    old_counts = Counter(old)
    new_counts = Counter(new)
    places = {line: j for j, line in enumerate(new) if new_counts[line] == 1 == old_counts[line]}
    ends: list[int] = []  # For each length, the least index in `new` at which such a sequence ends.
    chains: list[_Chain] = [None]
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            chains[length + 1 : length + 2] = [(Match(i, j, 1), chains[length])]
    return [(i, j) for i, j, _ in _unlinked(chains[-1])]
