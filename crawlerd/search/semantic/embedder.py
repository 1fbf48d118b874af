"""The thread that works through the pages which wait in the vector store."""

import logging
import threading

from crawlerd.model.errors import describe
from crawlerd.search.semantic.model import Model
from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, VectorStore
from crawlerd.search.semantic.worker import Worker

log = logging.getLogger(__name__)
_IDLE_WORKER_S = 60.0  # Then the worker ends, to give back its memory.
_RETRY_GAP_S = 10.0
_FAILURES_TO_REPORT = 3  # In a row. A worker that is killed once is just replaced.


class Embedder:
    """Owns a thread and its worker process. Any thread may read the figures.

    The writer's thread shares the store. Whoever uses the store, or changes a figure, holds `lock`.
    """

    def __init__(self, store: VectorStore, model: Model) -> None:
        self.lock = threading.Condition()
        self.waiting = store.count_waiting()
        self.embedded = 0
        self.error = ""
        self.damage = ""  # The thread ends if it finds the store damaged.
        self._store = store
        self._model = model
        self._worker: Worker | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="embed", daemon=True)
        self._thread.start()

    def recount(self) -> None:
        """The caller holds the lock, and has changed the store."""
        self.waiting = self._store.count_waiting()
        self.lock.notify()

    def stop(self) -> None:
        """The page in hand is dropped, and stays waiting."""
        with self.lock:
            self._stopping.set()
            self.lock.notify()
            if self._worker is not None:
                self._worker.kill()
        self._thread.join()

    def _run(self) -> None:
        failures = 0
        while not (self._stopping.is_set() or self.damage):
            try:
                self._embed_next()
                failures = 0
                self.error = ""
            except DAMAGE_ERRORS as error:
                self.damage = describe(error)
            except Exception as error:
                self._close_worker()
                failures += 1
                if failures >= _FAILURES_TO_REPORT:
                    self._report(describe(error))
                    self._stopping.wait(_RETRY_GAP_S)
        self._close_worker()

    def _embed_next(self) -> None:
        with self.lock:
            if self._stopping.is_set():
                return
            waiting = self._store.next_waiting()
            if waiting is None:
                if not self.lock.wait_for(lambda: self.waiting or self._stopping.is_set(), _IDLE_WORKER_S):
                    self._close_worker()
                return
            worker = self._worker = self._worker or Worker(self._model)
        passages = worker.embed(waiting)
        with self.lock:
            if self._store.finish(waiting, passages):
                self.waiting -= 1
                self.embedded += 1

    def _report(self, error: str) -> None:
        if error != self.error:
            log.warning("pages cannot be embedded for now: %s", error)
        self.error = error

    def _close_worker(self) -> None:
        with self.lock:
            worker = self._worker
            self._worker = None
        if worker is not None:
            worker.close()
