"""The process that embeds passages, and the daemon's end of it.

A process can run at a lower priority and be killed at once. A thread of low priority would hold up the crawl
whenever it was put aside while it held the GIL.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Parse
from crawlerd.search.semantic.model import Model
from crawlerd.search.semantic.vectors import Embedding, Passages, WaitingPage, digest_of, quantized
from crawlerd.util.child import Channel, ChildProcess, channel_to_parent, end_with_parent

_NICENESS = 10
_MAX_THREADS = 4  # A small model gains little from more.
_PASSAGE_TIMEOUT_S = 600.0  # A page has no limit, since it may be a whole book.
_decode_answer = msgspec.msgpack.Decoder(tuple[bytes, Embedding] | None).decode


class Worker:
    """Owns one worker process. Only the thread that made it may call it, but any may call `kill`."""

    def __init__(self, model: Model) -> None:
        variables = {"OPENBLAS_NUM_THREADS": "1"}
        self._process = ChildProcess(__name__, model.folder, model.fingerprint, variables=variables)

    def embed(self, waiting: WaitingPage) -> Passages:
        channel = self._process.channel
        passages: dict[bytes, Embedding] = {}
        try:
            channel.send(waiting)
            while channel.wait(_PASSAGE_TIMEOUT_S):
                answer = _decode_answer(channel.receive())
                if answer is None:
                    return passages
                passages.setdefault(*answer)
            raise CrawlerdError("the embedding process hangs")
        except ConnectionError:
            raise CrawlerdError(f"the embedding process ended with status {self._process.wait()}") from None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.close()


def embed_page(model: Model, waiting: WaitingPage) -> Iterator[tuple[bytes, Embedding]]:
    """Each passage's digest and embedding. A passage that the page had before keeps its vector."""
    for passage in model.passages(msgspec.json.decode(waiting.source, type=Parse)):
        digest = digest_of(passage.text.encode())
        old = waiting.old_passages.get(digest)
        vector = old.vector if old else quantized(model.embed_passage(passage.text))
        yield digest, Embedding(passage.section, passage.start, vector)


def _serve(channel: Channel, folder: str, fingerprint: str) -> None:
    end_with_parent()
    os.nice(_NICENESS)  # The model's threads inherit this.
    model = Model(Path(folder), min(len(os.sched_getaffinity(0)), _MAX_THREADS))
    if model.fingerprint != fingerprint:
        sys.exit(f"the model in {folder} has changed; run `crawlerd reload`")
    with suppress(ConnectionError):
        while True:
            waiting = msgspec.msgpack.decode(channel.receive(), type=WaitingPage)
            for answer in embed_page(model, waiting):
                channel.send(answer)
            channel.send(None)


if __name__ == "__main__":
    _serve(channel_to_parent(), *sys.argv[1:])
