"""Three plugins for crawlerd."""

import csv
import io
from collections.abc import Sequence

from crawlerd import (
    Content,
    Context,
    CrawlDatum,
    Fields,
    Inlink,
    Outlink,
    Parse,
    Plugin,
    ScoringFilter,
    UsageError,
)


class Favourite(ScoringFilter):
    """URLs with a certain word in them are fetched first."""

    public_options = ("word",)  # It is no secret, so `config` may show it and a backup may keep it.

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if "word" not in context.options:
            raise UsageError("plugin.favourite.word: the favourite filter needs a word")
        self.word = context.options["word"]

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * 100 if self.word in url else value


class CsvParser(Plugin):
    content_types = ("text/csv",)

    def parse(self, content: Content) -> Parse:
        rows = csv.reader(io.StringIO(content.body.decode("utf-8-sig")))
        cells = [cell for row in rows for cell in row]
        links = [Outlink(cell) for cell in cells if cell.startswith(("http://", "https://"))]
        return Parse(text=" ".join(cells), outlinks=links)


class ReadingTime(Plugin):
    """Search for it with `tag:reading=short`."""

    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields:
        doc["reading"] = "short" if len(parse.text.split()) < 500 else "long"
        return doc
