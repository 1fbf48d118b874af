"""Duplicates, elected as a stream.

Pages with the same `text_digest` form a group. The member with the least election key is the keeper, and only the
keeper is searchable. That key prefers a page that others name as canonical, then HTTPS, then the shortest URL. It
does not depend on scores or on which page came first, so an election never flaps.

A page also joins the group of the page that it names as canonical, if it adds nothing to that page. Whenever a named
page comes, changes or goes, the pages that name it are compared with it again, in the background.

While the crawl keeps a public index, private and public pages never share a group. Otherwise a private keeper would
take its public copies out of that index.

Invariant: a group's row holds its keeper's election key, and each other member has a row in `GROUP_MEMBERS`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from crawlerd.core.update import near_duplicates
from crawlerd.core.update.writer import RecordWriter
from crawlerd.model import lifecycle
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Page, Parse, Status
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.privacy import Privacy
from crawlerd.store.tables import (
    CANONICAL_CLAIMS,
    CANONICAL_VOTES,
    CLAIM_COUNTS,
    GROUP_BY_BAND,
    GROUP_MEMBERS,
    GROUPS,
    TO_COMPARE,
    TO_REPOINT,
    Group,
    member_name,
    url_in,
)
from crawlerd.store.transaction import Transaction


class Duplicates:
    """Owns the crawldb's tables of groups. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        crawldb: CrawlDb,
        writer: RecordWriter,
        mode: str,
        privacy: Privacy | None = None,
    ) -> None:
        self._privacy = privacy
        self._tx = tx
        self._crawldb = crawldb
        self._writer = writer
        self._mode = mode

    def place(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        """Bring `datum`, which is about to replace `old`, into the right group, and settle its status."""
        page = self._competing_page(datum)
        before = old.page if old else None
        leaves = bool(datum.group) and not self._stays_in_group(url, datum.group, before, page)
        if leaves:
            self._leave(url, datum, before)
        joins = page is not None and not datum.group
        if page and joins:
            self._join(url, datum, page, self._group_of_canonical(url, page))
        if (leaves or joins) and CLAIM_COUNTS.has(self._tx, url):
            TO_COMPARE.put(self._tx, url, "")
        if datum.group:
            self._set_standing(url, datum)
        elif datum.duplicate_of or datum.status is Status.DUPLICATE:
            lifecycle.set_duplicate_of(datum, "")

    def _set_standing(self, url: str, datum: CrawlDatum) -> None:
        """Tell a member's record who its keeper is."""
        keeper = self._keeper_of(datum.group)
        lifecycle.set_duplicate_of(datum, "" if keeper == url else keeper)

    def _competing_page(self, datum: CrawlDatum) -> Page | None:
        """The record's page, if it could be in search and has a text to compare."""
        page = datum.page
        if self._mode == "off" or not datum.live or page is None or datum.is_asset:
            return None
        return page if page.text_digest and not page.noindex else None

    def _prefix(self, url: str) -> str:
        """The first letter of the name of any group that the URL may join: the mode's, in capitals if it is private."""
        is_private = self._privacy is not None and self._privacy.is_private(url)
        return self._mode[0].upper() if is_private else self._mode[0]

    def _stays_in_group(self, url: str, name: str, before: Page | None, page: Page | None) -> bool:
        if before is None or page is None or not name.startswith(self._prefix(url)):
            return False
        return page.text_digest == before.text_digest and page.canonical == before.canonical

    def _group(self, name: str) -> Group:
        group = GROUPS.get(self._tx, name)
        if group is None:
            raise DamageError(
                "a group of duplicates is missing from the crawldb; run `crawlerd rebuild crawldb`"
            )
        return group

    def _keeper_of(self, name: str) -> str:
        return url_in(self._group(name).keeper)

    def _election_key(self, name: str, url: str, page: Page) -> str:
        if CANONICAL_VOTES.has(self._tx, f"{name} {url}"):
            claim = 0  # Another member names this page as canonical.
        elif page.canonical == url:
            claim = 1
        elif not page.canonical:
            claim = 2
        else:
            claim = 3
        scheme = 0 if url.startswith("https:") else 1
        return f"{claim}{scheme}{min(len(url), 99_999):05}{url}"

    def _group_of_canonical(self, url: str, page: Page) -> str:
        """The group of the other page that this one names as canonical, if that claim holds. Else empty."""
        named = self._tx.get(page.canonical) if page.canonical not in ("", url) else None
        if named is None or named.page is None or not named.group.startswith(self._prefix(url)):
            return ""
        if named.page.canonical not in ("", page.canonical):
            return ""  # With chains and circles, the groups would depend on the order of the visits.
        return named.group if self._agree(page, named.page) else ""

    def _agree(self, page: Page, canonical: Page) -> bool:
        if page.text_digest == canonical.text_digest:
            return True
        if page.is_outdated or canonical.is_outdated:
            return False  # The stored parse lacks the pictures.
        parse = self._parse(page)
        named = self._parse(canonical)
        return parse is not None and named is not None and near_duplicates.adds_nothing(parse, named)

    def _join(self, url: str, datum: CrawlDatum, page: Page, group_of_canonical: str) -> None:
        name = group_of_canonical or self._prefix(url) + page.text_digest
        bands: list[bytes] = []
        if self._mode == "near" and not GROUPS.has(self._tx, name):
            name, bands = self._near_group(name, page)
        self._vote(name, url, page.canonical, 1)
        self._claim(url, page.canonical, 1)
        datum.group = name
        datum.election_key = self._election_key(name, url, page)
        if GROUPS.has(self._tx, name):
            self._add(name, datum.election_key, url)
            return
        GROUPS.put(self._tx, name, Group(datum.election_key, 0, bands))
        for band in bands:
            GROUP_BY_BAND.put(self._tx, band, name)

    def _leave(self, url: str, datum: CrawlDatum, page: Page | None) -> None:
        name = datum.group
        self._remove(name, datum.election_key, url)
        datum.is_soft_404 = False
        datum.group = ""
        datum.election_key = ""
        self._vote(name, url, page.canonical if page else "", -1)
        self._claim(url, page.canonical if page else "", -1)

    def _claim(self, url: str, target: str, step: int) -> None:
        """Note that a page names `target` as canonical, or with a `step` of -1 that it no longer does."""
        if target in ("", url):
            return
        row = member_name(target, url)
        if step > 0:
            CANONICAL_CLAIMS.add(self._tx, row)
        elif CANONICAL_CLAIMS.has(self._tx, row):
            CANONICAL_CLAIMS.delete(self._tx, row)
        else:
            return  # The page joined its group in format 1, which kept no claims.
        if count := (CLAIM_COUNTS.get(self._tx, target) or 0) + step:
            CLAIM_COUNTS.put(self._tx, target, count)
        else:
            CLAIM_COUNTS.delete(self._tx, target)

    def _add(self, name: str, key: str, in_hand: str) -> None:
        """Here and below, `in_hand` is the URL whose record the caller is about to write, and is left to the caller."""
        group = self._group(name)
        before = group.keeper
        group.keeper, loser = sorted((before, key))
        group.others += 1
        GROUP_MEMBERS.add(self._tx, member_name(name, loser))
        self._store_election(name, group, before, in_hand)

    def _remove(self, name: str, key: str, in_hand: str) -> None:
        group = self._group(name)
        if not group.others:
            GROUPS.delete(self._tx, name)
            for band in group.bands:
                if GROUP_BY_BAND.get(self._tx, band) == name:
                    GROUP_BY_BAND.delete(self._tx, band)
            return
        before = group.keeper
        if key == before:  # The next in line becomes the keeper, and gives up its row as a member.
            key = self._tx.first_key(GROUP_MEMBERS.key(member_name(name, "")))
            group.keeper = key
        group.others -= 1
        GROUP_MEMBERS.delete(self._tx, member_name(name, key))
        self._store_election(name, group, before, in_hand)

    def _store_election(self, name: str, group: Group, before: str, in_hand: str) -> None:
        """The old and the new keeper are told at once, and the other members in the background."""
        GROUPS.put(self._tx, name, group)
        keeper = url_in(group.keeper)
        if url_in(before) != keeper:
            TO_REPOINT.put(self._tx, name, "")
            for url in {url_in(before), keeper} - {in_hand}:
                self._repoint(url, name)

    def _repoint(self, url: str, name: str) -> None:
        old = self._tx.get(url)
        if old is None or old.group != name:
            return
        datum = old.copy()
        self._set_standing(url, datum)
        if datum.duplicate_of != old.duplicate_of:
            self._writer.write(url, old, datum)

    def _vote(self, name: str, voter: str, target: str, step: int) -> None:
        """Count a member's `rel=canonical` for `target`, or with a `step` of -1 take it back."""
        if not target or target == voter:
            return
        row = f"{name} {target}"
        votes = (CANONICAL_VOTES.get(self._tx, row) or 0) + step
        if votes > 0:
            CANONICAL_VOTES.put(self._tx, row, votes)
        else:
            CANONICAL_VOTES.delete(self._tx, row)
        old = self._tx.get(target)
        if old is None or old.page is None or old.group != name:
            return
        key = self._election_key(name, target, old.page)
        if key != old.election_key:
            self._writer.write(target, old, replace(old.copy(), election_key=key))
            self._add(name, key, voter)
            self._remove(name, old.election_key, voter)

    def _near_group(self, name: str, page: Page) -> tuple[str, list[bytes]]:
        """A group whose keeper is near this page, and no bands. Failing that, `name` and the page's bands."""
        if (parse := self._parse(page)) is None:
            return name, []
        bands = near_duplicates.bands(parse)
        for candidate in filter(None, dict.fromkeys(GROUP_BY_BAND.get(self._tx, band) for band in bands)):
            if candidate[0] != name[0]:
                continue
            keeper = self._tx.get(self._keeper_of(candidate))
            theirs = self._parse(keeper.page) if keeper and keeper.page else None
            if theirs and near_duplicates.are_near(parse, theirs):
                return candidate, []
        return name, bands

    def _parse(self, page: Page) -> Parse | None:
        try:
            return self._tx.parse(page)
        except DamageError:  # A follower will meet the damage too, and have the page fetched again.
            return None

    def settle_some(self) -> bool:
        """A slice of the background work, which the caller commits. Returns whether there was any."""
        return self._tx.work_off(TO_COMPARE, self._compare) or self._tx.work_off(
            TO_REPOINT, self._repoint_all
        )

    def _compare(self, target: str, after: str) -> Iterator[str]:
        """Compare pages with their canonical again, after that has come, changed or gone."""
        for url in CANONICAL_CLAIMS.names(self._crawldb, after, member_name(target, "")):
            self._regroup(url)
            yield url

    def _regroup(self, url: str) -> None:
        old = self._tx.get(url)
        if old is None or not old.group or (page := self._competing_page(old)) is None:
            return
        group_of_canonical = self._group_of_canonical(url, page)
        if old.group == (group_of_canonical or self._prefix(url) + page.text_digest):
            return
        datum = old.copy()
        self._leave(url, datum, page)
        self._join(url, datum, page, group_of_canonical)
        self._set_standing(url, datum)
        self._writer.write(url, old, datum)

    def _repoint_all(self, name: str, after: str) -> Iterator[str]:
        """Tell a group's members of their new keeper."""
        if group := GROUPS.get(self._tx, name):
            self._repoint(url_in(group.keeper), name)
        for key in GROUP_MEMBERS.names(self._crawldb, after, member_name(name, "")):
            self._repoint(url_in(key), name)
            yield key
