"""The settings that a sharded crawl cannot have."""

from crawlerd.model.errors import UsageError
from crawlerd.settings.schema import Settings


def check_shardable(settings: Settings) -> None:
    if settings.fetch.queue_mode == "ip":
        raise UsageError(
            'fetch.queue_mode: "ip" cannot work with shards, since the hosts at one address are spread over them; '
            'use "host" or "domain"'
        )
