"""Each child here is a fresh interpreter."""

import asyncio
import signal
import subprocess
import sys
from contextlib import closing

import msgspec
import psutil
import pytest

from crawlerd.util.child import ChildProcess, framed, read_frame, take_frames

ECHO = """
import os, sys, msgspec
from crawlerd.util.child import channel_to_parent, end_with_parent

channel = channel_to_parent()
end_with_parent()
channel.send([sys.argv[1:], dict(os.environ)])
while message := msgspec.msgpack.decode(channel.receive()):
    channel.send(message)
sys.exit(3)
"""
PARENT = """
from crawlerd.util.child import ChildProcess

child = ChildProcess("echo")
child.channel.receive()
print(child.pid, flush=True)
child.wait()
"""


@pytest.fixture(autouse=True)
def echo_module(tmp_path, monkeypatch):
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def answer(child):
    return msgspec.msgpack.decode(child.channel.receive())


def test_messages_pass_whole_until_the_child_ends_and_ctrl_c_does_not_end_it():
    with closing(ChildProcess("echo", "a b", 2)) as child:
        psutil.Process(child.pid).send_signal(signal.SIGINT)  # The child is still starting.
        assert answer(child)[0] == ["a b", "2"]
        assert not child.channel.wait(0)
        assert child.wait(0) is None
        child.channel.send(bytes(5_000_000))
        assert answer(child) == bytes(5_000_000)
        child.channel.send(None)
        with pytest.raises(ConnectionError):
            child.channel.receive()
        assert child.wait() == 3


@pytest.mark.parametrize("is_trusted", [False, True])
def test_only_a_trusted_child_gets_the_whole_environment(monkeypatch, is_trusted):
    monkeypatch.setenv("ANY_TOKEN", "hunter2")
    with closing(ChildProcess("echo", variables={"OWN": "1"}, is_trusted=is_trusted)) as child:
        _, environment = answer(child)
    assert environment["OWN"] == "1"
    assert ("ANY_TOKEN" in environment) == is_trusted


def test_a_stopped_child_dies_with_its_parent():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        psutil.Process(int(parent.stdout.readline())).suspend()
        parent.kill()
        assert parent.communicate(timeout=30) == (b"", b"")  # The child holds the same standard error.


@pytest.mark.parametrize("piece_bytes", [1, 5, 1000])
async def test_frames_are_found_however_the_stream_is_cut(piece_bytes):
    messages = [None, "two", "x" * 300]
    stream = b"".join(map(framed, messages))
    reader = asyncio.StreamReader()
    received = bytearray()
    taken = []
    for at in range(0, len(stream), piece_bytes):
        received += stream[at : at + piece_bytes]
        reader.feed_data(stream[at : at + piece_bytes])
        taken += map(msgspec.msgpack.decode, take_frames(received))
    assert taken == messages
    assert not received
    assert [msgspec.msgpack.decode(await read_frame(reader)) for _ in messages] == messages
