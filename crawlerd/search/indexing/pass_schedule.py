"""When an index is sent the pages that were only touched, by a new anchor or some score.

An index rewrites a whole document to change any part of it. So such pages are gathered, and sent in passes that come
less often the busier the index is.
"""

import time

from crawlerd.search.indexing.feed import MAX_FEED_ENTRIES

MIN_GAP_S = 2.0
_MAX_GAP_S = 300.0
_GAP_PER_DOCUMENT_S = 0.01
_GAP_PER_CHAR_S = 1e-6


class PassSchedule:
    """For one writer, on the update thread. `behind` is the number of feed entries whose touches are still unsent."""

    def __init__(self) -> None:
        self._had_last_turn = False
        self._began_at = time.monotonic()
        self._changed_at = self._began_at
        self._next_at = self._began_at + MIN_GAP_S

    def note_begun(self) -> None:
        self._began_at = time.monotonic()
        self._next_at = self._began_at + MIN_GAP_S

    def note_sent(self, documents: int, chars: int, were_changed: bool) -> None:
        """A busy index puts its next pass off, because each page would only be touched again."""
        delay_s = documents * _GAP_PER_DOCUMENT_S + chars * _GAP_PER_CHAR_S
        self._next_at = min(self._next_at + delay_s, self._began_at + _MAX_GAP_S)
        if documents and were_changed:
            self._changed_at = time.monotonic()

    def takes_turn(self, behind: int, is_under_way: bool) -> bool:
        """Whether a pass goes before the changed pages. Ask once for each slice.

        In a crawl at full speed some page has always changed, so a pass that is due gets every other turn.
        If that is too little, the pass gets every turn, and the crawl waits for it. Touches that fell off the feed
        would have every page sent again.
        """
        is_urgent = behind > 3 * MAX_FEED_ENTRIES // 4
        wants_turn = is_under_way or self._is_due(behind)
        self._had_last_turn = is_urgent or (wants_turn and not self._had_last_turn)
        return self._had_last_turn

    def may_begin(self, behind: int, hurry: bool) -> bool:
        """Whether a pass is to begin, now that no changed page is waiting."""
        is_quiet = time.monotonic() >= max(self._changed_at, self._began_at) + MIN_GAP_S
        return behind > 0 and (hurry or is_quiet or self._is_due(behind))

    def _is_due(self, behind: int) -> bool:
        return behind > MAX_FEED_ENTRIES // 2 or (behind > 0 and time.monotonic() >= self._next_at)
