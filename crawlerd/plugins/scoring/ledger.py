"""OPIC's cash and history, after Abiteboul, Preda and Cobena (2003).

Invariant, at every commit: the cash of all accounts, plus `pool`, equals `injected`.

Cash that cannot be paid on goes to a virtual page, which links to every member (a page that
is not dormant). It pays by raising `dividend`, the sum that each member has been owed since
the crawl began. An account remembers how much of that it has seen, so no scan is needed.

History fades as cash flows, not as time passes: `clock` counts how often all cash has moved.

In a shard, `injected` is the cash that the shard holds now, because links carry cash between shards.
The shard's clock measures turns against `most`, the most cash that it has ever held. Against `injected`,
the clock would race, and wipe all history, whenever the shard held next to nothing.
"""

import math
from typing import Any

from crawlerd.model.records import CrawlDatum

KEY = "opic"
HALF_LIFE_TURNS = 12.0
_TOTALS = ("injected", "pool", "in_transit", "dividend", "members", "accounts", "history", "clock", "most")

# `datum.state[KEY]` is [cash, history, clock when written, dividend seen (-1: no member), score written].
_SEEN = 3
_SCORE = 4
_NO_MEMBER = -1.0


class Ledger:
    """Keeps the accounts in the records, and their `totals`. Only the thread that owns `totals` may write."""

    def __init__(self, totals: dict[str, Any]) -> None:
        for name in _TOTALS:
            totals.setdefault(name, 0.0)
        self.totals = totals

    def read(self, datum: CrawlDatum) -> tuple[float, float]:
        """A page's cash and history as of now."""
        account = datum.state.get(KEY)
        if account is None:
            return 0.0, 0.0
        cash, history, clock, seen, _ = account
        if seen != _NO_MEMBER:
            cash += self.totals["dividend"] - seen
        if history:
            history *= 0.5 ** ((self.totals["clock"] - clock) / HALF_LIFE_TURNS)
        return cash, history

    def write(self, datum: CrawlDatum, cash: float, history: float) -> None:
        """Set a page's account and its score. A dormant page hands its cash to the virtual page."""
        totals = self.totals
        account = datum.state.get(KEY)
        if account is None:
            totals["accounts"] += 1
        elif account[_SEEN] != _NO_MEMBER:
            totals["members"] -= 1
        if datum.dormant:
            totals["pool"] += cash
            history = self.spend(cash, history)
            cash = 0.0
            seen = _NO_MEMBER
        else:
            totals["members"] += 1
            seen = totals["dividend"]
        datum.score = self.score(cash + history)
        datum.state[KEY] = (cash, history, totals["clock"], seen, datum.score)

    def close(self, datum: CrawlDatum) -> None:
        """Close the account of a record that is being erased. Its cash goes to the virtual page."""
        cash, history = self.read(datum)
        if account := datum.state.pop(KEY, None):
            self.totals["accounts"] -= 1
            if account[_SEEN] != _NO_MEMBER:
                self.totals["members"] -= 1
            self.totals["history"] = max(0.0, self.totals["history"] - history)
            self.totals["pool"] += cash

    def spend(self, cash: float, history: float) -> float:
        """Note that a page has paid out `cash`, and return its new history."""
        totals = self.totals
        if not cash or totals["injected"] <= 0:
            return history
        turns = cash / max(totals["injected"], totals["most"])
        fading: float = 0.5 ** (turns / HALF_LIFE_TURNS)
        totals["clock"] += turns
        totals["history"] = totals["history"] * fading + cash
        return history * fading + cash

    def inject(self, datum: CrawlDatum) -> None:
        """Set a seed's cash to its score, which may be less than it had."""
        cash, history = self.read(datum)
        totals = self.totals
        if datum.score < cash:
            totals["peak"] = max(totals.get("peak", 0.0), totals["injected"])
        totals["injected"] += datum.score - cash
        self.write(datum, datum.score, history)

    def is_balanced(self, cash_in_accounts: float) -> bool:
        """Whether the invariant holds, apart from rounding. Rounding is in proportion to the most cash ever held."""
        totals = self.totals
        rounding = 1e-9 + 1e-6 * totals["most"] + 1e-12 * totals.get("peak", 0.0)
        return math.isclose(
            cash_in_accounts + totals["pool"], totals["injected"], rel_tol=1e-6, abs_tol=rounding
        )

    def cross(self, cash: float) -> None:
        """Cash has come from another shard; or, below 0, has left for one."""
        totals = self.totals
        totals["most"] = max(totals["most"], totals["injected"], totals["injected"] + cash)
        totals["injected"] += cash
        totals["in_transit"] += cash

    def take_over(self, datum: CrawlDatum, earlier: "Ledger") -> None:
        """Move a page's account here from the ledger that it was kept in."""
        if account := datum.state.get(KEY):
            cash, history = earlier.read(datum)
            totals = self.totals
            totals["injected"] += cash
            totals["history"] += history
            totals["accounts"] += 1
            seen = _NO_MEMBER
            if account[_SEEN] != _NO_MEMBER:
                totals["members"] += 1
                seen = totals["dividend"]
            datum.state[KEY] = (cash, history, totals["clock"], seen, account[_SCORE])

    def settle(self) -> None:
        """The virtual page takes what was sent but never received, and pays out all it has."""
        totals = self.totals
        totals["pool"] += totals["in_transit"]
        totals["in_transit"] = 0.0
        if totals["members"] and totals["pool"] > 0:
            before = totals["dividend"]
            totals["dividend"] += totals["pool"] / totals["members"]
            totals["pool"] -= (totals["dividend"] - before) * totals["members"]  # Rounding stays in the pool.

    def score(self, wealth: float) -> float:
        """Cash plus history, scaled so that the mean over all pages is 1."""
        total: float = self.totals["injected"] + self.totals["history"]
        return max(0.0, wealth * self.totals["accounts"] / total) if total > 0 else 0.0

    def present_score(self, datum: CrawlDatum) -> float:
        """The record's score, brought up to date unless another filter has changed it."""
        account = datum.state.get(KEY)
        if account is None or account[_SCORE] != datum.score:
            return datum.score
        return self.score(sum(self.read(datum)))
