"""What `explain` needs to know of the pages that link to a URL."""

from collections.abc import Iterable
from contextlib import suppress

from crawlerd.model.errors import DamageError
from crawlerd.model.records import Part
from crawlerd.model.results import Linker
from crawlerd.store.store import Store

_PAYMENTS_READ = 100


def linkers_of(store: Store, url: str, sources: Iterable[str]) -> list[Linker]:
    """Describes those of the sources that this store holds."""
    records = {name: datum for name in sources if (datum := store.crawldb.get(name))}
    linkers: list[Linker] = []
    with store.segment_reader() as reader:
        for name, datum in sorted(records.items(), key=lambda pair: -pair[1].score):
            paid = 0.0
            if datum.visit and len(linkers) < _PAYMENTS_READ:
                with suppress(DamageError):
                    lines = reader.lines(Part.CRAWL_PARSE, datum.visit.crawl_parse)
                    payments = (payment for line in lines if line["url"] == name for payment in line["links"])
                    paid = sum(score for target, score in payments if target == url)
            linkers.append(Linker(name, datum.depth, datum.max_depth, paid))
    return linkers
