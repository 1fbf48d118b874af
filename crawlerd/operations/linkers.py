"""What `explain` needs to know of the pages that link to a URL. They may lie on any shard."""

from collections.abc import Iterable
from contextlib import closing, suppress

from msgspec import Struct

from crawlerd.errors import DamageError
from crawlerd.model import Part
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store

_PAYMENTS_READ = 100


class Linker(Struct):
    url: str
    depth: int
    max_depth: int
    paid: float = 0.0  # On its latest visit. Only the best-scored have this looked up.


def linkers_of(store: Store, url: str, sources: Iterable[str]) -> list[Linker]:
    """Those of the sources that this store has."""
    records = {name: datum for name in sources if (datum := store.crawldb.get(name))}
    linkers: list[Linker] = []
    with closing(SegmentReader(store.directory.segments)) as reader:
        for name, datum in sorted(records.items(), key=lambda pair: -pair[1].score):
            linker = Linker(name, datum.depth, datum.max_depth)
            if datum.visit and len(linkers) < _PAYMENTS_READ:
                with suppress(DamageError):
                    lines = reader.lines(Part.CRAWL_PARSE, datum.visit.crawl_parse)
                    payments = (payment for line in lines if line["url"] == name for payment in line["links"])
                    linker.paid = sum(score for target, score in payments if target == url)
            linkers.append(linker)
    return linkers
