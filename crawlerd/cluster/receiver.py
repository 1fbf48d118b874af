"""Taking in another shard's letters. Each is committed with its number, so it counts exactly once."""

import time

from crawlerd.cluster.outbox import MessageBatch, ShardMessage, opened
from crawlerd.update.redirects import heed_mailed_redirect
from crawlerd.update.updater import Updater


def receive(updater: Updater, sender: int, parcel: MessageBatch) -> int:
    """Returns how many of the sender's letters have been taken in all."""
    assert updater.post is not None
    box = updater.post.boxes[sender]
    for number, data in parcel if time.monotonic() >= updater.post.held_until else ():
        if number == box.received + 1:
            letter = opened(data)
            _apply(updater, letter)
            box.received = number
            box.rank_nodes = box.rank_nodes if letter.rank_nodes is None else letter.rank_nodes
    updater.commit()
    return box.received


def _apply(updater: Updater, letter: ShardMessage) -> None:
    tx, bans = updater.tx, updater.bans
    updater.admission.admit(letter.marks, letter.grants)
    for link in letter.heirs:
        updater.bequeath_scope(link)
    updater.chain.links_crossed(letter.links, inward=True)
    links = letter.links + [
        link
        for link in letter.reminders
        if (target := tx.get(link.url)) is None or updater.is_news(link, target)
    ]
    updater.send([link for link in links if not bans.match(link.url)] if bans else links)
    for link in letter.links:
        if link.hops:
            heed_mailed_redirect(updater, link.url)
    for kind, source, value in letter.copies:
        tx.put_raw(kind + source.encode(), None if bans.erases(source) else value)
        tx.announce_change(source)


def carry(sender: Updater, updaters: list[Updater]) -> bool:
    """One parcel to each of the other shards, which no engine has open. Returns whether there was any."""
    assert sender.post is not None
    moved = False
    for other in sender.post.others:
        if parcel := sender.post.next_parcel(other):
            sender.post.taken(other, receive(updaters[other], sender.post.index, parcel))
            moved = True
    sender.commit()
    return moved


def exchange(updaters: list[Updater]) -> bool:
    return sum(carry(sender, updaters) for sender in updaters) > 0
