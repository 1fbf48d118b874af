"""The enabled scoring filters, called in order.

A filter that raises is logged and counted, the rest of the chain is skipped, and the stage
takes Nutch's fallback. No score leaves here negative, infinite or NaN.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from crawlerd.model.errors import describe
from crawlerd.model.records import MAX_SCORE, Content, CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins.loading import Context, Kind, load
from crawlerd.plugins.scoring.base import TRUSTED, Fields, ScoringFilter

log = logging.getLogger(__name__)
_HOOKS = [name for name in vars(ScoringFilter) if not name.startswith("_")]


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < float("inf")


class ScoringChain:
    """Owns one instance of each filter, and counts their errors. Only the thread that made it may call it.

    The update thread has the chain whose state is saved. Each parse worker, and `explain`, makes its own.
    """

    def __init__(self, filters: dict[str, ScoringFilter]) -> None:
        self.filters = filters
        self._untrusted_states = {
            name: getattr(getattr(plugin, "context", None), "state", {})
            for name, plugin in filters.items()
            if type(plugin) not in TRUSTED
        }
        self.errors: Counter[str] = Counter()
        # Hooks run for every link, so those left as in the base class are not called at all.
        self._hooks: dict[str, list[tuple[str, Callable[..., Any]]]] = {
            hook: [
                (name, getattr(plugin, hook))
                for name, plugin in filters.items()
                if getattr(type(plugin), hook, None) not in (None, getattr(ScoringFilter, hook))
            ]
            for hook in _HOOKS
        }

    @classmethod
    def load(cls, context: Context, states: dict[str, dict[str, Any]] | None = None) -> "ScoringChain":
        return cls(load(Kind.SCORING_FILTER, context, states))

    def uses(self, hook: str) -> bool:
        return bool(self._hooks[hook])

    def injected_score(self, url: str, datum: CrawlDatum) -> None:
        self._edit("injected_score", url, datum, datum)

    def generator_sort_value(self, url: str, datum: CrawlDatum) -> float:
        value = self._fold("generator_sort_value", url, datum)
        return 1.0 if value is None else value

    def value_for_min_score(self, url: str, datum: CrawlDatum) -> float:
        """The sort value without the factor of `depth`, which only orders URLs and may be as large as 1,000."""
        value = self._fold("generator_sort_value", url, datum, without="depth")
        return 1.0 if value is None else value

    def pass_score_before_parsing(self, url: str, datum: CrawlDatum, content: Content) -> None:
        self._call("pass_score_before_parsing", url, datum, content)

    def pass_score_after_parsing(self, url: str, content: Content, parse: Parse) -> None:
        self._call("pass_score_after_parsing", url, content, parse)

    def initial_score(self, url: str, datum: CrawlDatum | Link) -> None:
        if not self._edit("initial_score", url, datum, datum):
            datum.score = 0.0

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        if self._hooks["initial_score"]:
            for link in targets:
                self.initial_score(link.url, link)
        self._edit("distribute_score_to_outlinks", url, datum, datum, parse, targets, all_count)
        for link in targets:
            if not (type(link.score) is float and 0 <= link.score <= MAX_SCORE):
                link.score = self._mend("distribute_score_to_outlinks", url, link.score)

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        self._edit("update_db_score", url, datum, old, datum, links)

    def orphaned_score(self, url: str, datum: CrawlDatum) -> None:
        self._edit("orphaned_score", url, datum, datum)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> float | None:
        """None if a filter failed: the document is then skipped."""
        return self._fold("indexer_score", url, doc, datum, parse, inlinks)

    def refusal(self, url: str, datum: CrawlDatum) -> str | None:
        for name, method in self._hooks["refusal"]:
            try:
                if reason := method(url, datum):
                    return str(reason)
            except Exception as error:
                self._failed(name, "refusal", url, describe(error))
        return None

    def links_paid(self, url: str, datum: CrawlDatum, targets: list[Link]) -> None:
        self._call("links_paid", url, datum, targets, every=True)

    def links_crossed(self, links: list[Link], inward: bool) -> None:
        for name, hook in self._hooks["links_crossed"]:
            try:
                hook(links, inward)
            except Exception as error:
                self._failed(name, "links_crossed", "links between shards", describe(error))
        if inward or not self._untrusted_states:
            return
        for link in links:  # These are about to be written to the outbox.
            link.score = self._mend("links_crossed", link.url, link.score)
            link.metadata = {str(key): str(value) for key, value in link.metadata.items()}
            self._drop_unstorable("chain", link.url, link.state)

    def record_removed(self, url: str, datum: CrawlDatum) -> None:
        self._call("record_removed", url, datum, every=True)

    def before_commit(self) -> None:
        for name, hook in self._hooks["before_commit"]:
            try:
                hook()
            except Exception as error:
                self._failed(name, "before_commit", "a commit", describe(error))
        for name, state in self._untrusted_states.items():
            self._drop_unstorable(name, "its context", state)

    def make_storable(self, url: str, datum: CrawlDatum) -> None:
        """Mend or drop what a third party's filter left in a record and the crawldb could not store.

        A value that cannot be written, or read back, would stop this crawl and every later one.
        """
        if self._untrusted_states:
            datum.score = self._mend("state", url, datum.score)
            datum.metadata = {str(key): str(value) for key, value in datum.metadata.items()}
            self._drop_unstorable("chain", url, datum.state)

    def _drop_unstorable(self, name: str, owner: str, state: dict[str, Any]) -> None:
        for key, value in list(state.items()):
            try:
                msgspec.msgpack.decode(msgspec.msgpack.encode({key: value}), type=dict[str, Any])
            except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
                del state[key]
                self._failed(name, "state", owner, f"the value of {key!r} cannot be stored: {error}")

    def steps(self, hook: str, url: str, *args: Any) -> list[dict[str, Any]]:
        """What each filter makes of a sort value or a boost, for `explain`."""
        value = 1.0
        steps: list[dict[str, Any]] = []
        for name, plugin in self.filters.items():
            try:
                before = value
                value = _checked(getattr(plugin, hook)(url, *args, value))
            except Exception as error:
                return [*steps, {"filter": name, "error": describe(error)}]
            steps.append({"filter": name, "factor": value / before if before else None, "value": value})
        return steps

    def _call(self, hook: str, url: str, *args: Any, every: bool = False) -> None:
        """With `every`, a failure skips no other filter, because those may have accounts to keep."""
        for name, method in self._hooks[hook]:
            try:
                method(url, *args)
            except Exception as error:
                self._failed(name, hook, url, describe(error))
                if not every:
                    return

    def _edit(self, hook: str, url: str, scored: CrawlDatum | Link, *args: Any) -> bool:
        """Call a hook that may change `scored.score`. An impossible score counts as a failure."""
        for name, method in self._hooks[hook]:
            before = scored.score
            try:
                method(url, *args)
                if scored.score is not before:
                    scored.score = _checked(scored.score)
            except Exception as error:
                scored.score = _checked(scored.score if _is_score(scored.score) else before)
                self._failed(name, hook, url, describe(error))
                return False
        return True

    def _fold(self, hook: str, url: str, *args: Any, without: str = "") -> float | None:
        """Pass a value through each filter's hook, starting from 1. None if a filter fails."""
        value = 1.0
        for name, method in self._hooks[hook]:
            if name == without:
                continue
            try:
                value = _checked(method(url, *args, value))
            except Exception as error:
                self._failed(name, hook, url, describe(error))
                return None
        return value

    def _mend(self, hook: str, url: str, score: Any) -> float:
        try:
            return _checked(score)
        except ValueError as error:
            self._failed("chain", hook, url, str(error))
            return 0.0

    def _failed(self, name: str, hook: str, url: str, problem: str) -> None:
        key = f"{name}.{hook}"
        self.errors[key] += 1
        count = self.errors[key]
        if count.bit_count() == 1:  # The 1st, 2nd, 4th, 8th time: a broken filter must not flood the log.
            log.warning("scoring filter %s failed on %s (%d times so far): %s", key, url, count, problem)


def _checked(score: Any) -> float:
    if type(score) is float and 0 <= score <= MAX_SCORE:
        return score
    if not _is_score(score):
        raise ValueError(f"{score!r} is not a finite number of at least 0")
    return float(min(score, MAX_SCORE))
