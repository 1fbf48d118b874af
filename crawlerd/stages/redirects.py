"""What to say of a redirect, and the one revisit that a loop is allowed if it set a cookie."""

from crawlerd.model import DAY_S, CrawlDatum, Outcome, Slot, Status
from crawlerd.stages.update import MAX_HOPS, Updater

_SETS_COOKIE = "sets_cookie"
_REVISITED_AT = "revisited_at"


def settle_redirect(updater: Updater, url: str, datum: CrawlDatum, outcome: Outcome, followed: bool) -> None:
    if outcome.set_cookie:
        datum.state[_SETS_COOKIE] = True
    if loop := _loop(updater, url, datum):
        datum.reason = f"redirect loop, by way of {datum.moved_to}"
        if any(_SETS_COOKIE in member.state for member in loop):
            _revisit(updater, url, datum, outcome.at)
        return
    datum.reason = f"redirects to {datum.moved_to}"
    if datum.hops >= MAX_HOPS:
        datum.reason += f", which is not followed: more than {MAX_HOPS} redirects in a row"
    elif not followed and (refusal := updater.refusal(datum.moved_to)):
        datum.reason += f", which is not followed: {refusal}"


def _loop(updater: Updater, url: str, datum: CrawlDatum) -> list[CrawlDatum]:
    chain = [datum]
    while chain[-1].moved_to != url:
        hop = updater.tx.get(chain[-1].moved_to)
        if hop is None or hop.status not in (Status.REDIR_PERM, Status.REDIR_TEMP) or len(chain) > MAX_HOPS:
            return []
        chain.append(hop)
    return chain


def _revisit(updater: Updater, url: str, datum: CrawlDatum, now: float) -> None:
    old = datum if datum.moved_to == url else updater.tx.get(datum.moved_to)
    if old is None or old.slot is not Slot.DUE or abs(now - old.state.get(_REVISITED_AT, 0.0)) < DAY_S / 2:
        return
    target = datum if old is datum else old.copy()
    target.slot, target.due_at, target.state[_REVISITED_AT] = Slot.WAITING, now, now
    if target is not datum:
        updater.put(datum.moved_to, old, target)
