"""The other processes that share a crawl, as the update thread sees them."""

from collections.abc import Callable, Iterable, Iterator

from crawlerd.model.records import Link, Need
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.store.linkdb import Edges
from crawlerd.store.ranks import Share
from crawlerd.store.transaction import Transaction


class Peers:
    """Each URL has one owner. A message for a peer becomes part of the next commit. For the update thread.

    This base class is a crawl of one process, which owns every URL. `features/shards/peers.py` extends it.
    """

    is_alone = True

    @property
    def has_unsent(self) -> bool:
        """Whether some peer has yet to acknowledge a message."""
        return False

    def owns(self, url: str) -> bool:
        """Whether this process has the URL's record."""
        return True

    def forward(self, links: Iterable[Link]) -> Iterable[Link]:
        """Send each link whose target a peer owns to that peer. Returns the other links."""
        return links

    def forward_unpaid(self, link: Link) -> None:
        """Send a stored link that was looked at again. It pays nothing, and only its target's owner knows if it is news."""

    def forward_need(self, need: Need) -> None:
        """Tell the owner of an asset that a page needs it."""

    def forward_moved_seed(self, link: Link) -> None:
        """Tell the owner of the link's target that a seed has moved there."""

    def share_admissions(self, scope_marks: list[str], grants: list[str]) -> None:
        """Tell every peer what a seed has opened the crawl to."""

    def note_linkdb_change(self, url: str) -> None:
        """The URL's rank, or the anchors that its redirect hands on, are about to change in the linkdb."""

    def send_linkdb_changes(self) -> bool:
        """Send a slice of the changes that were noted. Returns whether there were any."""
        return False

    def remote_pages(self, after: str) -> Iterator[str]:
        """In order, the peers' pages that link to a URL of this process."""
        return iter(())

    def remote_edges(self, url: str) -> Edges:
        """The links from a peer's page to the URLs of this process."""
        return Edges()

    def remote_share(self, url: str) -> Share:
        """The rank that a peer's page gives to the URLs of this process."""
        return Share(0.0, [])

    def forget_remote_page(self, url: str) -> None:
        """Erase what is kept of a peer's page."""

    def before_commit(self) -> None:
        """Put the messages into the transaction, with the links of each page that it changes."""

    def after_commit(self) -> None:
        """The messages are on disk, and may leave."""


OpenPeers = Callable[[Transaction, ScoringChain], Peers]
