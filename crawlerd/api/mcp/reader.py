"""Reading a crawl for one call at a time, so that other commands can have its directory in between."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from crawlerd.api.client import Client
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.socket_client import DaemonGone, NoDaemon
from crawlerd.operations.table import Ping
from crawlerd.search.semantic.extra import is_semantic, semantic_is_installed
from crawlerd.store.lasting_settings import SettingsSource

R = TypeVar("R")
# After so long a run of calls, the directory is left free for long enough that a command which waits for it gets it.
_RUN_S = 0.5
_REST_S = 0.06


class CrawlReader:
    """Any thread may call it. The directory is held only within `read`."""

    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._has_searched = False
        self._run_began_at = 0.0
        self._released_at = 0.0
        # A model that is missing is not downloaded, because the tools promise to make no request.
        os.environ["HF_HUB_OFFLINE"] = "1"

    def read(self, work: Callable[[Client], R], searches: bool = False) -> R:
        """`work` is done again if the daemon stops in the middle of it."""
        try:
            return self._read(work, searches)
        except DaemonGone:
            return self._read(work, searches)

    def _read(self, work: Callable[[Client], R], searches: bool) -> R:
        with self._lock, Client(self._source) as client:
            try:
                client.call_daemon(Ping())
            except NoDaemon:
                if searches and not self._has_searched:
                    self._has_searched = True
                    self._load_model()
                self._rest_if_due()
            try:
                return work(client)
            finally:
                client.close()
                self._released_at = time.monotonic()

    def _load_model(self) -> None:
        """The process keeps the model. Loading it is slow, so that is done before the directory is taken."""
        with suppress(CrawlerdError):  # The search itself reports what is wrong.
            settings = self._source.load()
            if is_semantic(settings) and semantic_is_installed():
                from crawlerd.search.semantic.model import load_model

                load_model(settings.search.model)

    def _rest_if_due(self) -> None:
        now = time.monotonic()
        if now - self._released_at >= _REST_S:
            self._run_began_at = now
        elif now - self._run_began_at >= _RUN_S:
            time.sleep(_REST_S)
            self._run_began_at = time.monotonic()
