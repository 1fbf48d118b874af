"""The steps of a search in a sharded crawl: each is put to the shards, and their answers are added up."""

from collections.abc import Iterable

from crawlerd.daemon.shards.routing.shard_calls import Shards
from crawlerd.model.results import Hit
from crawlerd.operations import table as ops
from crawlerd.operations.routes import summed
from crawlerd.search.query.base import Match
from crawlerd.search.query.steps import Detail, Found, Plan, Usage, Vocabulary


class ShardedSteps:
    """Its calls block, so they must not be made on an event loop."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def look_up(self, words: dict[str, bool], passages: list[str], query: str) -> Vocabulary:
        answers = self._shards.all(ops.LookUpWords(words, passages, query))
        return Vocabulary(
            pages=sum(each.pages for each in answers),
            words={word: _usage(word, answers) for word in words},
            quoted=[passage for each in answers for passage in each.quoted],
        )

    def endings(self, prefix: str, before: list[str]) -> dict[str, int]:
        return self._shards.call(ops.FindEndings(prefix, before))

    def spellings(self, words: list[str]) -> dict[str, str]:
        return self._shards.call(ops.FindSpellings(words))

    def leads_to(self, url: str) -> str:
        return self._shards.call(ops.FollowUrl(url))

    def find(self, plan: Plan, limit: int, counts: bool) -> Found:
        answers = self._shards.all(ops.FindPages(plan, limit, counts))
        counted = dict.fromkeys(name for each in answers for name in each.counts)
        searchers = dict.fromkeys(name for each in answers for name in each.others)
        return Found(
            total=sum(each.total for each in answers),
            matches=_best_first(each.matches for each in answers),
            counts={name: summed(each.counts.get(name, {}) for each in answers) for name in counted},
            has_every_word=any(each.has_every_word for each in answers),
            is_outside_content=any(each.is_outside_content for each in answers),
            others={name: _best_first(each.others.get(name, []) for each in answers) for name in searchers},
            added=[url for each in answers for url in each.added],
        )

    def hits(self, plan: Plan, matches: list[Match], detail: Detail) -> list[Hit]:
        hits = {hit.url: hit for hit in self._shards.call(ops.MakeHits(plan, matches, detail))}
        return [hits[match.url] for match in matches]


def _usage(word: str, answers: list[Vocabulary]) -> Usage:
    """Shards may differ in their main language, so a stop word is one in the shards that have most of the pages."""
    answers = [each for each in answers if word in each.words]
    usages = [each.words[word] for each in answers]
    stopped_pages = sum(each.pages for each in answers if each.words[word].is_stop_word)
    pages = sum(each.pages for each in usages)
    return Usage(
        pages,
        forms=summed(each.forms for each in usages),
        is_stop_word=2 * stopped_pages > sum(each.pages for each in answers),
        is_outside_content=not pages and any(each.is_outside_content for each in usages),
        near=summed(each.near for each in usages),
        longer=sum(each.longer for each in usages),
    )


def _best_first(rankings: Iterable[list[Match]]) -> list[Match]:
    return sorted((match for ranking in rankings for match in ranking), key=lambda match: -match.score)
