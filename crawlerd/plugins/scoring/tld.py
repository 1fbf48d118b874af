"""TLD: boosts pages by their host's public suffix."""

from collections.abc import Sequence

from crawlerd.model.errors import UsageError
from crawlerd.model.records import CrawlDatum, Inlink, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields, ScoringFilter, trusted
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import host_of, is_address, public_suffixes


@trusted
class Tld(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._boosts = {_suffix(text): factor for text, factor in context.settings.scoring.tld.boosts.items()}

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        host = host_of(url)
        suffix = "" if is_address(host) else public_suffixes().publicsuffix(host) or ""
        if suffix:
            doc["tld"] = suffix
        while suffix and suffix not in self._boosts:  # "uk" covers "co.uk", unless that has its own.
            suffix = suffix.partition(".")[2]
        return value * self._boosts.get(suffix, 1.0)


def _suffix(text: str) -> str:
    try:
        suffix = host_of(resolve(f"http://{text.strip().lstrip('*.')}/"))
    except ValueError:
        suffix = ""
    if not suffix or public_suffixes().publicsuffix(suffix) != suffix:
        raise UsageError(f'scoring.tld.boosts: {text!r} is not a public suffix, such as "org" or "ac.uk"')
    return suffix
