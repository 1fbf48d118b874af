"""The process that embeds passages, and the daemon's end of it.

A process can run at a lower priority and be killed at once. A thread of low priority would hold up the crawl
whenever it was put aside while it held the GIL.
"""

import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import msgspec

from crawlerd.crawl.workers.briefing import worker_environment
from crawlerd.model.errors import CrawlerdError
from crawlerd.search.semantic.model import Model
from crawlerd.search.semantic.vectors import Embedding, Passages, WaitingPage, digest_of, quantized

_NICENESS = 10
_MAX_THREADS = 4  # A small model gains little from more.
_PAGE_TIMEOUT_S = 600.0


class Worker:
    """Owns one worker process. One thread at a time may call it, but any may call `kill`."""

    def __init__(self, model: Model) -> None:
        self._connection, theirs = Pipe()
        arguments = [str(theirs.fileno()), str(model.folder), model.fingerprint]
        with theirs:
            # -P keeps the working directory off the module path. A group of its own keeps Ctrl-C from the process.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=worker_environment() | {"OPENBLAS_NUM_THREADS": "1"},
                process_group=0,
            )

    def embed(self, waiting: WaitingPage) -> Passages:
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(waiting))
            if not self._connection.poll(_PAGE_TIMEOUT_S):
                raise CrawlerdError("the embedding process hangs")
            return msgspec.msgpack.decode(self._connection.recv_bytes(), type=dict[bytes, Embedding])
        except (EOFError, ConnectionError):
            raise CrawlerdError(f"the embedding process ended with status {self._process.wait()}") from None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()


def embed_page(model: Model, waiting: WaitingPage) -> Passages:
    passages: dict[bytes, Embedding] = {}
    for passage in model.passages(waiting.page.title, waiting.page.text):
        digest = digest_of(passage.text.encode())
        old = waiting.old_passages.get(digest)
        vector = old.vector if old else quantized(model.embed_passage(passage.text))
        passages.setdefault(digest, Embedding(passage.start, vector))
    return passages


def _serve(descriptor: str, folder: str, fingerprint: str) -> None:
    os.nice(_NICENESS)  # The model's threads inherit this.
    model = Model(Path(folder), min(len(os.sched_getaffinity(0)), _MAX_THREADS))
    if model.fingerprint != fingerprint:
        sys.exit(f"the model in {folder} has changed; run `crawlerd reload`")
    with Connection(int(descriptor)) as connection, suppress(EOFError, ConnectionError):
        while True:
            waiting = msgspec.msgpack.decode(connection.recv_bytes(), type=WaitingPage)
            connection.send_bytes(msgspec.msgpack.encode(embed_page(model, waiting)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
