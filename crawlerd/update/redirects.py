"""What to say of a redirect, and the one revisit that a loop is allowed if it set a cookie."""

from crawlerd.model import DAY_S, CrawlDatum, Outcome, Slot, Status
from crawlerd.update.updater import MAX_HOPS, Updater

_SETS_COOKIE = "sets_cookie"
_REVISITED_AT = "revisited_at"
_REDIRECTS = (Status.REDIR_PERM, Status.REDIR_TEMP)


def settle_redirect(updater: Updater, url: str, datum: CrawlDatum, outcome: Outcome, followed: bool) -> None:
    if outcome.set_cookie:
        datum.state[_SETS_COOKIE] = True
    chain = _chain(updater, url, datum)
    is_loop = chain[-1].moved_to == url
    if (is_loop or (len(chain) > 1 and _leaves_shard(updater, chain))) and _sets_cookie(chain):
        _revisit(updater, datum.moved_to, outcome.at, datum if datum.moved_to == url else None)
    if is_loop:
        datum.reason = f"redirect loop, by way of {datum.moved_to}"
        return
    datum.reason = f"redirects to {datum.moved_to}"
    if datum.hops >= MAX_HOPS:
        datum.reason += f", which is not followed: more than {MAX_HOPS} redirects in a row"
    elif not followed and (refusal := updater.refusal(datum.moved_to)):
        datum.reason += f", which is not followed: {refusal}"


def heed_mailed_redirect(updater: Updater, url: str) -> None:
    """Another shard's URL redirects to this one. If this leads back out of the shard, that may be a loop."""
    datum = updater.tx.get(url)
    if datum and datum.status in _REDIRECTS:
        chain = _chain(updater, url, datum)
        if _leaves_shard(updater, chain) and _sets_cookie(chain):
            _revisit(updater, url, updater.now())


def _chain(updater: Updater, url: str, datum: CrawlDatum) -> list[CrawlDatum]:
    """The known redirects in a row from this one, until they come back to it."""
    chain = [datum]
    while chain[-1].moved_to != url and len(chain) <= MAX_HOPS:
        hop = updater.tx.get(chain[-1].moved_to)
        if hop is None or hop.status not in _REDIRECTS:
            break
        chain.append(hop)
    return chain


def _leaves_shard(updater: Updater, chain: list[CrawlDatum]) -> bool:
    return bool(chain[-1].moved_to) and not updater.tx.store.holds(chain[-1].moved_to)


def _sets_cookie(chain: list[CrawlDatum]) -> bool:
    return any(_SETS_COOKIE in member.state for member in chain)


def _revisit(updater: Updater, url: str, now: float, in_hand: CrawlDatum | None = None) -> None:
    """`in_hand` is its record, if the caller is about to save that."""
    old = in_hand or updater.tx.get(url)
    if old is None or old.slot is not Slot.DUE or abs(now - old.state.get(_REVISITED_AT, 0.0)) < DAY_S / 2:
        return
    target = in_hand or old.copy()
    target.slot, target.due_at, target.state[_REVISITED_AT] = Slot.WAITING, now, now
    if in_hand is None:
        updater.put(url, old, target)
