"""What other shards know of this shard's pages.

A page's shadow on a shard is its links into that shard, and the rank that it gives each. That shard
keeps them in its crawldb, so its linkdb and its ranks can be built again without asking anyone.

Links are mailed by the commit that changes the page. Ranks, and the anchors that a redirect hands on,
come from the linkdb: the URL is noted before the linkdb changes, and mailed from what is on disk after.
"""

from collections import defaultdict
from itertools import islice
from typing import TYPE_CHECKING

from crawlerd.cluster.outbox import Outbox
from crawlerd.model import Outlink
from crawlerd.store import keys
from crawlerd.store.crawldb import encode
from crawlerd.store.linkdb import Edges
from crawlerd.store.ranks import Share, saved_node, saved_state, saved_targets

if TYPE_CHECKING:
    from crawlerd.update.updater import Updater

_SLICE_URLS = 2000


class RemoteLinks:
    def __init__(self, updater: "Updater", post: Outbox) -> None:
        self._updater, self._tx, self._post = updater, updater.tx, post
        self._linkdb = updater.tx.store.linkdb

    def mail_links(self, url: str) -> None:
        post, datum = self._post, self._tx.get(url)
        if datum and datum.page:
            self._tx.flush_segment(datum.page.parse_data)
        parse = datum and self._updater.stored_parse(url, datum)
        shadows: defaultdict[int, Edges] = defaultdict(Edges)
        for link in parse.outlinks if parse else ():
            if (shard := post.shard_of(link.url)) != post.index:
                shadows[shard].outlinks.append(Outlink(link.url, link.anchor))
        if datum and datum.merged_into and (shard := post.shard_of(datum.merged_into)) != post.index:
            with self._linkdb.keys() as rows:
                anchors = self._linkdb.anchors(url, rows)
            shadows[shard].merged_into, shadows[shard].anchors = datum.merged_into, anchors
        post.copy(keys.SHADOW, url, {shard: encode(edges) for shard, edges in shadows.items()})
        if datum is None:
            post.copy(keys.SHARE, url, {})

    def note(self, url: str) -> None:
        self._tx.put_raw(keys.NOTED + url.encode(), b"")

    def mail_noted(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        urls = [url for url, _ in islice(self._tx.store.crawldb.scan(keys.NOTED), _SLICE_URLS)]
        for url in urls:
            self._tx.put_raw(keys.NOTED + url.encode(), None)
            self._mail_rank(url)
            if (datum := self._tx.get(url)) and datum.merged_into:
                self.mail_links(url)
        own, nodes = self._post.boxes[self._post.index], saved_state(self._linkdb).nodes
        if news := own.rank_nodes != nodes:
            own.rank_nodes = nodes
            for letter in self._post.letters_to_all():
                letter.rank_nodes = nodes
        self._updater.commit()
        return bool(urls) or news

    def _mail_rank(self, url: str) -> None:
        node, targets = saved_node(self._linkdb, url), saved_targets(self._linkdb, url)
        shares: dict[int, Share] = {}
        for target in targets:
            if node and (shard := self._post.shard_of(target)) != self._post.index:
                shares.setdefault(shard, Share(node.sent / len(targets), [])).targets.append(target)
        self._post.copy(keys.SHARE, url, {shard: encode(share) for shard, share in shares.items()})
