"""Fetching a sample of a site's pages, in rounds. After a restart, a sample is begun again."""

from collections import Counter

from crawlerd.core.update.reducer import BaseParts
from crawlerd.features.outages.losses import DEAD_END, Loss, outage_reason
from crawlerd.features.outages.moves import is_on_trial, seed_of, trial_record
from crawlerd.features.outages.pages import has_new_url, loss_in
from crawlerd.model import lifecycle
from crawlerd.model.records import SUCCESSES, Outcome, Slot
from crawlerd.plugins.urls.parts import origin_of

_FIRST_FEW = 4  # If so many pages all bear out what is known of the site, the rest are not fetched.
_MAX_REDIRECTS = 4


class Sample:
    """For the update thread."""

    def __init__(self, parts: BaseParts, pages: list[str], in_outage: bool) -> None:
        self.asked: dict[str, list[str]] = {}  # This round's URLs, each with the pages that it answers for.
        self.redirects: dict[str, str] = {}  # The pages that redirect for good, with their targets.
        self.answered_at = parts.context.now()
        self._parts = parts
        self._in_outage = in_outage
        self._unasked = pages[_FIRST_FEW:]
        self._losses: dict[str, Loss | None] = {}
        self._leads: dict[str, str] = {}  # Where each page's redirects have led so far.
        self._redirects_left = _MAX_REDIRECTS
        for page in pages[:_FIRST_FEW]:
            self._ask(page, page)

    def count(self, outcome: Outcome) -> None:
        self.answered_at = outcome.at
        for page in self.asked[outcome.url]:
            if outcome.location and page in self.redirects:
                self._leads[page] = outcome.location
            elif (loss := loss_in(self._parts.tx, page, outcome)) or outcome.result in SUCCESSES:
                self._losses[page] = loss
                if loss and loss.location:
                    self.redirects[page] = self._leads[page] = loss.location

    def is_waiting(self) -> bool:
        return any(datum and datum.slot.in_frontier for datum in map(self._parts.records.get, self.asked))

    def go_on(self) -> str | None:
        """Call this once a round has ended. Returns the outage's reason, "" for no outage, or None if it asked for more."""
        self.asked = {}
        losses = [None if has_new_url(self._parts.tx, page) else loss for page, loss in self._losses.items()]
        reason = outage_reason(losses)
        is_borne_out = all(losses) == any(losses) and bool(reason) == self._in_outage
        if self._leads and self._redirects_left and 2 * len(self.redirects) > len(losses):
            self._follow_redirects()
        elif self._unasked and not is_borne_out:
            self._redirects_left = _MAX_REDIRECTS
            while self._unasked:
                page = self._unasked.pop()
                self._ask(page, page)
        else:
            return reason
        return None

    def new_origin(self) -> str:
        """The other origin that most of the pages redirect to, if there is one."""
        moves = Counter((origin_of(page), origin_of(target)) for page, target in self.redirects.items())
        return next(
            (new for (old, new), count in moves.items() if old != new and 2 * count > len(self._losses)), ""
        )

    def _follow_redirects(self) -> None:
        """The seed is asked too, since the scope and the crawl follow its move. Another shard's URL cannot be tried."""
        policy = self._parts.policy
        self._redirects_left -= 1
        while self._leads:
            page, target = self._leads.popitem()
            seed = seed_of(self._parts, page)
            if seed and seed not in self._losses and seed not in self.asked:
                self._ask(seed, seed)
            may_move_scope = seed is not None and target not in policy.scope
            if not policy.refusal(target, seed=may_move_scope) and self._parts.peers.owns(target):
                self._losses[page] = DEAD_END
                self._ask(target, page)

    def _ask(self, url: str, page: str) -> None:
        old = self._parts.records.get(url)
        is_new = old is None or is_on_trial(old)
        datum = trial_record() if old is None or is_new else old.copy()
        if datum.slot is not Slot.REFUSED and not (is_new and url == page):
            lifecycle.put_first(datum, self._parts.context.now())
            self._parts.records.save(url, old, datum)
            self.asked.setdefault(url, []).append(page)
