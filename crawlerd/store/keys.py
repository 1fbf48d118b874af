"""The crawldb's keys. Numbers are big-endian, so keys sort as they do; values are MessagePack.

u URL                           CrawlDatum
f HOST 00 SLOT ~SORT(8) URL     frontier: best sort value first, within a host and slot
d DUE(8) URL                    due index: scheduled visits
w DUE(8) URL                    due index: short retries, and URLs whose server is down
U TIME(12 digits) URL           a page that is to leave search at that time
x URL                           a page whose stored links are to be looked at again
A MARK                          a new part of the scope, whose known URLs and inlinks are to be looked at
C SEQ(16 hex digits) URL        a record's `changed_seq`, so that `export` finds the changes since a cursor
G HOST KIND ~TIME(16 digits) URL
                                a record's `last_change`, the newest first; and the same with no HOST.
                                KIND is 00 for an added page, and 01 for any other change.
Bs URL 00 NUMBER                a state that the page has left; see versions.py
Bp URL 00 DIGEST                where the parse of such a state lies
Bv                              the last segment that earlier_versions.py has read; empty once it has read all
h HOST                          Host
F LIST ~URLS(12 digits) HOST    a copy of a failing or paused Host, those that hold up the most URLs first
o ORIGIN                        Origin: robots.txt and health
s MARK                          a seed's mark on the scope
a ADDRESS 20 PORT               a private address that a seed named
k GROUP                         duplicates: the Group, with its keeper
c GROUP 20 ELECTION_KEY         duplicates: each other member, next in line first
v GROUP 20 URL                  duplicates: how many members name URL as canonical
n BAND(10)                      duplicates: a group whose text has this MinHash band
y GROUP                         duplicates: its members are to be told of a new keeper
N TARGET 20 URL                 duplicates: the page at URL names TARGET as canonical
M TARGET                        duplicates: how many pages do so
Q TARGET                        duplicates: those pages are to be compared with it again
b KIND 20 VALUE                 Ban
z URL                           a purged page: the feed entry that removed it (8), for `export`
i WRITER                        an index writer's memory
r WRITER 00 URL                 why its server rejected the page
g NAME                          SegmentInfo
e SEQ(8)                        change feed Entry
m                               Meta
#                               how many commits there have been (8); see commits.py
@ ~SEQ(8)                       the id of the run that wrote the feed from SEQ on; see history.py
O, Z and v FF                   fences, in a large crawldb: no value

The prefixes D, E, H, P, S, V and X belong to features: see `features/*/tables.py`.

Only in a shard:

l SHARD(2) NUMBER(8)            the outbox: a ShardMessage, compressed
p SOURCE                        the Edges of another shard's page that lead into this one
q SOURCE                        the Share of rank that such a page gives
j KIND SOURCE                   digests of the p or q values that other shards hold for one of our pages
K URL                           a page whose rank or anchors may have changed, and are to be sent
"""

import math
import struct

from crawlerd.model.changes import is_listed
from crawlerd.model.records import Change, CrawlDatum, Slot
from crawlerd.plugins.urls.parts import host_of

RECORD = b"u"
FRONTIER = b"f"
DUE = b"d"
WAITING = b"w"
EXPIRY = b"U"
EXPAND = b"x"
TAKE_IN = b"A"
CHANGE = b"C"
RECENT = b"G"
STATE = b"Bs"
PARSE = b"Bp"
VERSION_SEARCH = b"Bv"
HOST = b"h"
FAILING_HOST = b"Ff"
PAUSED_HOST = b"Fp"
ORIGIN = b"o"
SCOPE = b"s"
GRANT = b"a"
GROUP = b"k"
MEMBER = b"c"
VOTES = b"v"
BAND = b"n"
REPOINT = b"y"
CLAIM = b"N"
CLAIM_COUNT = b"M"
COMPARE = b"Q"
BAN = b"b"
ERASED = b"z"
WRITER = b"i"
REJECTED = b"r"
SEGMENT = b"g"
FEED = b"e"
META = b"m"
MESSAGE = b"l"
REMOTE_EDGES = b"p"
REMOTE_SHARE = b"q"
SENT_DIGESTS = b"j"
TO_SEND = b"K"

# The tables that earlier formats have, and that a migration deletes.
RETIRED = (b"L", b"T", b"Y", b"t")
# Format 2's tables of the origins whose answers it doubted. A migration has those sites fetched again.
DOUBTED_ORIGINS = (b"R", b"W")
# The tables in which single rows are looked up for each page or host.
OFTEN_READ = (
    *(RECORD, HOST, ORIGIN, SCOPE, FEED),
    *(GROUP, VOTES, BAND, CLAIM, CLAIM_COUNT),
    *(REMOTE_EDGES, REMOTE_SHARE, SENT_DIGESTS),
)
# A seek for a missing row runs on to the next live key. These stop it before the queues, which are full of deleted keys.
FENCES = (b"O", b"Z", VOTES + b"\xff")

_LAST_MS = 10**16 - 1
_DOUBLE = struct.Struct(">d")
_INVERT = bytes(range(255, -1, -1))


def queue_prefix(host: str, slot: Slot) -> bytes:
    return b"f%s\0%c" % (host.encode(), slot)


def slot_key(url: str, datum: CrawlDatum) -> bytes | None:
    """The key that holds a record's place in the frontier or the due index, if it has one."""
    slot = datum.slot
    if slot.in_frontier:
        # Doubles that are not negative sort as their bytes do. Adding 0.0 turns -0.0 into 0.0.
        return (
            queue_prefix(host_of(url), slot)
            + _DOUBLE.pack(datum.sort + 0.0).translate(_INVERT)
            + url.encode()
        )
    if slot.in_due_index:
        return due_prefix(slot, datum.due_at) + url.encode()
    return None


def expiry_key(url: str, datum: CrawlDatum | None) -> bytes | None:
    if datum is None or datum.page is None or not datum.page.expires_at:
        return None
    return b"%b%012d%b" % (EXPIRY, math.ceil(datum.page.expires_at), url.encode())


def split_expiry_name(name: str) -> tuple[int, str]:
    """The time and the URL in such a key, without its prefix."""
    return int(name[:12]), name[12:]


def change_name(seq: int, url: str) -> str:
    """A key of the list of changes, without its prefix."""
    return f"{seq:016x}{url}"


def url_in_change(name: str) -> str:
    return name[16:]


def recent_prefix(host: str, is_added: bool) -> bytes:
    """Without a host, that of the whole crawl's changes. Added pages are kept apart, as they may be millions."""
    return b"%b%b%b" % (RECENT, host.encode(), b"\0" if is_added else b"\1")


def recent_place(url: str, change: Change) -> str:
    """A key of the recent changes, without its prefix."""
    return f"{_LAST_MS - int(max(change.at, 0) * 1000):016d}{url}"


def split_recent_place(place: str) -> tuple[float, str]:
    """The time and the URL."""
    return (_LAST_MS - int(place[:16])) / 1000, place[16:]


def recent_keys(url: str, datum: CrawlDatum | None) -> list[bytes]:
    if datum is None or datum.last_change is None or not is_listed(datum.last_change, datum):
        return []
    place = recent_place(url, datum.last_change).encode()
    is_added = datum.last_change.kind == "added"
    return [recent_prefix(host, is_added) + place for host in ("", host_of(url))]


def split_frontier_key(key: bytes) -> tuple[str, Slot, float, str]:
    """Host, slot, sort value and URL."""
    end = key.index(0)
    (sort,) = _DOUBLE.unpack(key[end + 2 : end + 10].translate(_INVERT))
    return key[1:end].decode(), Slot(key[end + 1]), sort, key[end + 10 :].decode()


def due_prefix(slot: Slot, due_at: float) -> bytes:
    return (DUE if slot is Slot.DUE else WAITING) + _DOUBLE.pack(max(0.0, due_at))


def split_due_key(key: bytes) -> tuple[float, str]:
    return _DOUBLE.unpack(key[1:9])[0], key[9:].decode()


def feed_key(seq: int) -> bytes:
    return FEED + seq.to_bytes(8)


def message_key(shard: int, number: int) -> bytes:
    return MESSAGE + shard.to_bytes(2) + number.to_bytes(8)
