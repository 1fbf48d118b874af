"""The process that embeds passages, and the daemon's end of it.

A process can run at a lower priority and be killed at once. A thread of low priority would hold up the crawl
whenever it was put aside while it held the GIL.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from crawlerd.model.errors import CrawlerdError
from crawlerd.search.semantic.model import Model
from crawlerd.search.semantic.vectors import Embedding, Passages, WaitingPage, digest_of, quantized
from crawlerd.util.child import Channel, ChildProcess, channel_to_parent, end_with_parent

_NICENESS = 10
_MAX_THREADS = 4  # A small model gains little from more.
_PAGE_TIMEOUT_S = 600.0


class Worker:
    """Owns one worker process. Only the thread that made it may call it, but any may call `kill`."""

    def __init__(self, model: Model) -> None:
        variables = {"OPENBLAS_NUM_THREADS": "1"}
        self._process = ChildProcess(__name__, model.folder, model.fingerprint, variables=variables)

    def embed(self, waiting: WaitingPage) -> Passages:
        channel = self._process.channel
        try:
            channel.send(waiting)
            if not channel.wait(_PAGE_TIMEOUT_S):
                raise CrawlerdError("the embedding process hangs")
            return msgspec.msgpack.decode(channel.receive(), type=dict[bytes, Embedding])
        except ConnectionError:
            raise CrawlerdError(f"the embedding process ended with status {self._process.wait()}") from None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.close()


def embed_page(model: Model, waiting: WaitingPage) -> Passages:
    passages: dict[bytes, Embedding] = {}
    for passage in model.passages(waiting.page.title, waiting.page.text):
        digest = digest_of(passage.text.encode())
        old = waiting.old_passages.get(digest)
        vector = old.vector if old else quantized(model.embed_passage(passage.text))
        passages.setdefault(digest, Embedding(passage.start, vector))
    return passages


def _serve(channel: Channel, folder: str, fingerprint: str) -> None:
    end_with_parent()
    os.nice(_NICENESS)  # The model's threads inherit this.
    model = Model(Path(folder), min(len(os.sched_getaffinity(0)), _MAX_THREADS))
    if model.fingerprint != fingerprint:
        sys.exit(f"the model in {folder} has changed; run `crawlerd reload`")
    with suppress(ConnectionError):
        while True:
            waiting = msgspec.msgpack.decode(channel.receive(), type=WaitingPage)
            channel.send(embed_page(model, waiting))


if __name__ == "__main__":
    _serve(channel_to_parent(), *sys.argv[1:])
