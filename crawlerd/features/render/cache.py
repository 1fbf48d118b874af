"""The scripts and style sheets that pages share."""

from collections import OrderedDict

from crawlerd.features.render.wire import Resource
from crawlerd.settings.schema import MIB

MAX_AGE_S = 600.0
_MAX_BYTES = 32 * MIB
_ENTRY_BYTES = 2000  # About what an entry takes beside its body.

Key = tuple[str, str]  # A URL, and the origin of the page that asked. The answer may depend on both.


class ResourceCache:
    """The entry that was used longest ago leaves first. For the event loop only."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Key, tuple[float, Resource]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Key, since: float) -> Resource | None:
        """The resource, if it was loaded at the time `since` or later."""
        loaded_at, resource = self._entries.get(key, (0.0, None))
        if resource is None or loaded_at < since:
            return None
        self._entries.move_to_end(key)
        return resource

    def put(self, key: Key, resource: Resource, now: float) -> None:
        self._remove(key)
        if resource.status >= 400 or "no-store" in resource.headers.get("cache-control", "").lower():
            return
        self._entries[key] = now, resource
        self._bytes += _size(key, resource)
        while self._bytes > _MAX_BYTES:
            self._remove(next(iter(self._entries)))

    def _remove(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= _size(key, entry[1])


def _size(key: Key, resource: Resource) -> int:
    return _ENTRY_BYTES + len(key[0]) + len(resource.body) + sum(map(len, resource.headers.values()))
