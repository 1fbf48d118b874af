"""Duplicates, elected as a stream.

Pages with the same text form a group, and its keeper is the member with the least standing: one
that others name as canonical, then HTTPS, then the shortest URL. That order does not depend on
scores or on who came first, so an election never flaps.

Invariant: a group's record holds its keeper's standing, and every other member has a MEMBER key.
"""

from collections.abc import Callable
from itertools import islice

import msgspec
from msgspec import Struct

from crawlerd.errors import DamageError
from crawlerd.model import CrawlDatum, Page, Status
from crawlerd.store import keys
from crawlerd.store.crawldb import encode
from crawlerd.store.transaction import Transaction
from crawlerd.update import near_duplicates

_REPOINTED_PER_SLICE = 1000
_STANDING_PREFIX = 7


class Group(Struct, array_like=True, omit_defaults=True, gc=False):
    keeper: str  # Its standing.
    others: int = 0
    bands: list[bytes] = []


decode_group = msgspec.msgpack.Decoder(Group).decode


def url_in(standing: str) -> str:
    return standing[_STANDING_PREFIX:]


def member_key(name: str, standing: str) -> bytes:
    return keys.MEMBER + f"{name} {standing}".encode()


class Duplicates:
    def __init__(
        self, tx: Transaction, mode: str, put: Callable[[str, CrawlDatum, CrawlDatum], None]
    ) -> None:
        self._tx, self._mode, self._put = tx, mode, put

    def place(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        """Bring `datum`, which is about to replace `old`, into the right group, and settle its status."""
        page = (
            datum.page
            if datum.live and datum.page and not datum.page.noindex and self._mode != "off"
            else None
        )
        page = page if page and page.text_digest else None
        if datum.group:
            before = old.page if old else None
            same = (
                page
                and before
                and (page.text_digest, page.canonical) == (before.text_digest, before.canonical)
            )
            if not (same and datum.group.startswith(self._mode[0])):
                self._leave(url, datum, before)
        if page and not datum.group:
            self._join(url, datum, page)
        if datum.group or datum.duplicate_of:
            _show(url, datum, url_in(self._group(datum.group).keeper) if datum.group else url)
        elif datum.status is Status.DUPLICATE:
            _show(url, datum, url)

    def _group(self, name: str) -> Group:
        return decode_group(self._tx.raw(keys.GROUP + name.encode()) or b"")

    def _exists(self, name: str) -> bool:
        return self._tx.raw(keys.GROUP + name.encode()) is not None

    def _standing(self, name: str, url: str, page: Page) -> str:
        named = self._tx.raw(keys.VOTES + f"{name} {url}".encode()) is not None
        claim = 0 if named else 1 if page.canonical == url else 3 if page.canonical else 2
        return f"{claim}{0 if url.startswith('https:') else 1}{min(len(url), 99_999):05}{url}"

    def _join(self, url: str, datum: CrawlDatum, page: Page) -> None:
        name, bands = self._mode[0] + page.text_digest, list[bytes]()
        if self._mode == "near" and not self._exists(name):
            name, bands = self._near_group(name, page)
        self._vote(name, url, page.canonical, 1)
        datum.group, datum.standing = name, self._standing(name, url, page)
        if self._exists(name):
            self._add(name, datum.standing, url)
            return
        self._tx.put_raw(keys.GROUP + name.encode(), encode(Group(datum.standing, 0, bands)))
        for band in bands:
            self._tx.put_raw(keys.BAND + band, name.encode())

    def _leave(self, url: str, datum: CrawlDatum, page: Page | None) -> None:
        name, standing = datum.group, datum.standing
        datum.group = datum.standing = ""
        self._remove(name, standing, url)
        self._vote(name, url, page.canonical if page else "", -1)

    def _add(self, name: str, standing: str, busy: str) -> None:
        group = self._group(name)
        before = group.keeper
        group.keeper, loser = sorted((before, standing))
        group.others += 1
        self._tx.put_raw(member_key(name, loser), b"")
        self._elected(name, group, before, busy)

    def _remove(self, name: str, standing: str, busy: str) -> None:
        group = self._group(name)
        if not group.others:
            self._tx.put_raw(keys.GROUP + name.encode(), None)
            for band in group.bands:
                if self._tx.raw(keys.BAND + band) == name.encode():
                    self._tx.put_raw(keys.BAND + band, None)
            return
        before = group.keeper
        if standing == before:
            standing = group.keeper = self._tx.first_key(member_key(name, ""))
        group.others -= 1
        self._tx.put_raw(member_key(name, standing), None)
        self._elected(name, group, before, busy)

    def _elected(self, name: str, group: Group, before: str, busy: str) -> None:
        """`busy` is the URL whose record the caller is about to put."""
        self._tx.put_raw(keys.GROUP + name.encode(), encode(group))
        if url_in(before) != url_in(group.keeper):
            self._tx.put_raw(keys.REPOINT + name.encode(), b"")
            for url in {url_in(before), url_in(group.keeper)} - {busy}:
                self._point(url, name, url_in(group.keeper))

    def _point(self, url: str, name: str, keeper: str) -> None:
        old = self._tx.get(url)
        if old and old.group == name and (old.duplicate_of or url) != keeper:
            datum = old.copy()
            _show(url, datum, keeper)
            self._put(url, old, datum)

    def _vote(self, name: str, voter: str, target: str, step: int) -> None:
        if not target or target == voter:
            return
        key = keys.VOTES + f"{name} {target}".encode()
        votes = int(self._tx.raw(key) or 0) + step
        self._tx.put_raw(key, b"%d" % votes if votes > 0 else None)
        old = self._tx.get(target)
        if (
            old
            and old.page
            and old.group == name
            and (standing := self._standing(name, target, old.page)) != old.standing
        ):
            self._put(target, old, msgspec.structs.replace(old.copy(), standing=standing))
            self._add(name, standing, voter)
            self._remove(name, old.standing, voter)

    def _near_group(self, name: str, page: Page) -> tuple[str, list[bytes]]:
        """A group whose keeper is near this page, or else `name`; and the page's bands."""
        if (mine := self._read(page)) is None:
            return name, []
        bands = near_duplicates.bands(*mine)
        for candidate in dict.fromkeys(self._tx.raw(keys.BAND + band) for band in bands):
            keeper = self._tx.get(url_in(self._group(candidate.decode()).keeper)) if candidate else None
            theirs = self._read(keeper.page) if keeper and keeper.page else None
            if candidate and theirs and theirs[0] == mine[0] and near_duplicates.are_near(mine[1], theirs[1]):
                return candidate.decode(), []
        return name, bands

    def _read(self, page: Page) -> tuple[str, list[str]] | None:
        self._tx.flush_segment(page.parse_data)
        try:
            return self._tx.reader.parse_data(page).title, near_duplicates.words_of(
                self._tx.reader.parse_text(page)
            )
        except DamageError:  # A follower will meet it too, and have it fetched again.
            return None

    def repoint_some(self) -> bool:
        """Tell a slice of some group's members of their new keeper. Returns whether any group needed it."""
        crawldb = self._tx.store.crawldb
        groups = list(islice(crawldb.scan(keys.REPOINT), 100))
        left = _REPOINTED_PER_SLICE
        for name, after in groups:
            members = [
                standing for standing, _ in islice(crawldb.scan(member_key(name, ""), after.decode()), left)
            ]
            for standing in members:
                self._point(url_in(standing), name, url_in(self._group(name).keeper))
            left -= len(members)
            self._tx.put_raw(keys.REPOINT + name.encode(), None if left else members[-1].encode())
            if not left:
                break
        return bool(groups)


def _show(url: str, datum: CrawlDatum, keeper: str) -> None:
    datum.duplicate_of = "" if keeper == url else keeper
    if datum.duplicate_of and datum.status in (Status.FETCHED, Status.NOTMODIFIED, Status.DUPLICATE):
        datum.status = Status.DUPLICATE
        datum.reason = datum.reason if datum.retries else f"duplicate of {keeper}"
    elif datum.status is Status.DUPLICATE:
        datum.status, datum.reason = Status.FETCHED, datum.reason if datum.retries else ""
