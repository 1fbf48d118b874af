from crawlerd.model.records import CrawlDatum, Parse
from crawlerd.search.indexing.fields import BasicFields

URL = "https://example.org/options"


def test_a_page_that_is_sent_again_has_the_names_that_it_defines_now():
    fields = BasicFields(context=None)
    for word in ("old", "old", "new", "new"):
        names = sorted(f"--{word}-{number}" for number in range(30))
        parse = Parse(url=URL, markdown="".join(f"- `{name}`\n\n  What it does.\n\n" for name in names))
        assert fields.filter(URL, {}, CrawlDatum(), parse, [])["defined_names"] == names
