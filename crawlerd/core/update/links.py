"""Which of a page's links are followed, and what each hands to its target."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from crawlerd.core.update.inheritance import Inheritance
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.model.records import MAX_HOPS, CrawlDatum, Link, Parse, Slot
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.policy import UrlPolicy, Verdict
from crawlerd.settings.schema import Settings


class Links:
    """Turns outlinks into the `Link`s that `Records` pays. It keeps no state. For the update thread."""

    def __init__(
        self,
        records: Records,
        policy: UrlPolicy,
        chain: ScoringChain,
        inheritance: Inheritance,
        peers: Peers,
        settings: Settings,
    ) -> None:
        self._records = records
        self._policy = policy
        self._rules = policy.rules
        self._chain = chain
        self._inheritance = inheritance
        self._peers = peers
        self._follows_sitemaps = settings.fetch.sitemaps
        self._max_depth = settings.scoring.depth.max

    def follow(
        self, url: str, datum: CrawlDatum, parse: Parse, filtered: Iterable[str] | None = None
    ) -> list[Link]:
        """The links that a page sends, once the whole chain has had its say. A redirect is a sole outlink.

        `filtered` lists the outlinks that the URL filters refuse, if a parse worker has asked them already.
        """
        urls = (
            [datum.moved_to] if datum.moved_to else list(dict.fromkeys([link.url for link in parse.outlinks]))
        )
        # A redirect or a sitemap index leads no further from a seed, so its targets count a hop in place of a level.
        is_hop = bool(datum.moved_to) or parse.kind == "sitemap_index"
        depth = datum.depth if is_hop else datum.depth + 1
        hops = datum.hops + 1 if is_hop else 0
        if hops > MAX_HOPS or datum.moved_to == url:
            urls = []
        unwanted = {u for u in urls if self._rules.refusal(u)} if filtered is None else set(filtered)
        scope = self._policy.scope
        wanted = [u for u in urls if u not in unwanted and u in scope]
        sitemap_of = ""
        if is_hop and (datum.sitemap_of or not datum.moved_to):
            sitemap_of = datum.sitemap_of or url
            wanted = self._with_own_sitemaps(url, urls, set(wanted))
        if self._policy.bans:
            wanted = [u for u in wanted if not self._policy.ban_on(u)]
        targets = [Link(u, url, depth, 0.0, datum.max_depth, hops, sitemap_of=sitemap_of) for u in wanted]
        if parse.kind != "page":
            modified = {link.url: link.modified_at for link in parse.outlinks}
            # A list speaks for its own site, and for the one whose robots.txt named it.
            sites = {_site_of(url), _site_of(datum.sitemap_of or url)}
            for link in targets:
                if _site_of(link.url) in sites:
                    link.modified_at = modified.get(link.url, 0.0)
        self._chain.distribute_score_to_outlinks(url, datum, parse, targets, len(urls))
        return targets

    def _with_own_sitemaps(self, source: str, urls: list[str], wanted: set[str]) -> list[str]:
        """A site's sitemaps may lie outside a scope, or an `include`, that covers just part of the site."""
        host = host_of(source)
        return [
            u for u in urls if u in wanted or (host_of(u) == host and not self._rules.refusal(u, seed=True))
        ]

    def add_sitemaps(self, source: str, hrefs: Iterable[str]) -> None:
        """Follow the sitemaps in the robots.txt that was fetched for `source`. They count as its links, but get no cash."""
        datum = self._records.get(source)
        if datum is None or not self._follows_sitemaps or self._policy.verdict(source, datum) != Verdict():
            return
        if datum.is_asset and source not in self._policy.scope:
            return  # An asset opens nothing of its site to the crawl.
        if "depth" in self._chain.filters and datum.depth + 2 > (datum.max_depth or self._max_depth):
            return  # Whatever the sitemaps list would be too deep.
        for href in hrefs:
            with suppress(ValueError):
                url = self._rules.normalise(href, source)
                if url.startswith(("http:", "https:")) and not self._policy.refusal(url, seed=True):
                    link = Link(url, source, datum.depth + 1, max_depth=datum.max_depth, sitemap_of=source)
                    self._records.send([link])

    def expand(self, url: str, parse: Parse | None = None) -> None:
        """Look at a page's stored links again. Only a link that was cut before, and so never paid, is paid now."""
        records = self._records
        old = records.get(url)
        if old is None or old.slot is Slot.REFUSED:
            return
        parse = parse or records.stored_links(url, old)
        if parse is None:
            return
        never_paid = []
        for link in self.follow(url, old.copy(), parse):
            if not self._peers.owns(link.url):
                link.score = 0.0
                self._peers.forward_unpaid(link)
            elif (target := records.get(link.url)) is None:
                never_paid.append(link)
            elif self._inheritance.is_news(link, target):
                link.score = 0.0
                records.send([link])
        if never_paid:
            datum = old.copy()
            records.score(url, old, datum)
            self._chain.links_paid(url, datum, never_paid)
            records.put(url, old, datum)
            records.send(never_paid)

    def receive(self, paid: list[Link], unpaid: list[Link]) -> None:
        """Take in links that peers have forwarded. An unpaid one counts only if it has news for its target."""
        self._chain.links_crossed(paid, inward=True)
        links = list(paid)
        for link in unpaid:
            target = self._records.get(link.url)
            if target is None or self._inheritance.is_news(link, target):
                links.append(link)
        self._records.send([link for link in links if not self._policy.ban_on(link.url)])

    def extend_scope_to(self, link: Link) -> None:
        """A seed has moved for good, along this link. If its new URL moves too, the scope is to follow again."""
        if not self._peers.owns(link.url):
            self._peers.forward_moved_seed(link)
        elif self._records.get(link.url) is None and not self._policy.ban_on(link.url):
            self._records.save(link.url, None, replace(self._records.new_record(link), sets_scope=True))


def _site_of(url: str) -> str:
    return host_of(url).removeprefix("www.")
