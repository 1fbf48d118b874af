import asyncio
import os
import signal
import time

import pytest

from crawlerd.daemon import service
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations import socket_client
from crawlerd.operations.read import Reads
from crawlerd.operations.socket_client import NoDaemon, SocketClient
from crawlerd.operations.table import GetStatus, ListBans
from crawlerd.store.directory import CrawlDirectory
from tests.support.harness import eventually, wait_for


@pytest.fixture
def client(crawler):
    return SocketClient(CrawlDirectory(crawler.directory))


async def test_stop_waits_for_a_daemon_that_has_the_lock_and_no_socket_yet(crawler, monkeypatch):
    open_store = service.open_when_there_is_room
    locked = asyncio.Event()
    refused = []

    async def open_slowly(*arguments):
        store = await open_store(*arguments)
        locked.set()
        await eventually(lambda: len(refused) >= 2)
        return store

    class NotingClient(SocketClient):
        def call(self, operation):
            try:
                return super().call(operation)
            except NoDaemon:
                refused.append(True)
                raise

    monkeypatch.setattr(service, "open_when_there_is_room", open_slowly)
    client = NotingClient(CrawlDirectory(crawler.directory))
    daemon = crawler.daemon()
    running = asyncio.create_task(daemon.run())
    await locked.wait()
    try:
        await asyncio.to_thread(client.stop)
        assert daemon.interrupted
        assert not CrawlDirectory(crawler.directory).is_locked()
    finally:
        refused += [True, True]
        daemon.stop()
        await running


async def test_stop_fails_if_the_socket_has_been_deleted(crawler, client, monkeypatch):
    monkeypatch.setattr(socket_client, "SOCKET_WAIT_S", 0.1)
    async with crawler.running():
        (crawler.directory / "control.sock").unlink()
        with pytest.raises(CrawlerdError, match="in use by a process that has no control socket"):
            await asyncio.to_thread(client.stop)
    client.stop()  # With the lock free, there is nothing to wait for.


def test_stop_names_a_directory_that_has_no_crawl(client):
    with pytest.raises(CrawlerdError, match="no crawl in"):
        client.stop()


def test_a_frozen_daemon_is_reported(crawler, client, monkeypatch):
    process = crawler.start_daemon()
    wait_for(lambda: crawler.status()["state"] == "running")
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    with monkeypatch.context() as patch:
        patch.setattr(socket_client, "PING_GAP_S", 0.05)
        patch.setattr(socket_client, "SILENCE_S", 0.2)
        for ask in (lambda: client.call(GetStatus()), client.stop):
            with pytest.raises(CrawlerdError, match="does not answer"):
                ask()


@pytest.mark.slow
async def test_a_slow_operation_is_not_cut_off(crawler, client, monkeypatch):
    monkeypatch.setattr(socket_client, "PING_GAP_S", 0.05)
    monkeypatch.setattr(socket_client, "SILENCE_S", 1.0)
    monkeypatch.setattr(Reads, "bans", lambda self: time.sleep(1.5) or [])
    async with crawler.running():
        assert await asyncio.to_thread(client.call, ListBans()) == []
