"""Starting crawlerd's processes by a fork, from a server that has already imported the package.

Most of the time of a short command or a parse worker goes into imports, and the tests start thousands.
The server forks twice, and whoever asked adopts the orphan. So the new process is a real child of its caller.
"""

import atexit
import ctypes
import fcntl
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import crawlerd
from crawlerd.core.messages import ParseTask
from crawlerd.core.workers.page import Processor
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context, all_entry_points, installed
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.setup import check_plugins
from crawlerd.settings.file import from_table, parse_override
from crawlerd.util.child import ChildProcess

PARSE_WORKER = "crawlerd.core.workers.worker"
_MAIN_MODULES = ("crawlerd", "crawlerd.api.child", PARSE_WORKER)
_NOT_PRELOADED = ("__main__", "on_ray", "render", "semantic")  # These run a command, or load large libraries.
_WITH_WORKERS = {
    "crawl",
    "import",
    "reparse",
    "run",
}  # The few workers of any other command are fresh interpreters.
_PR_SET_CHILD_SUBREAPER = 36
_MAX_REQUEST_BYTES = 1 << 20
_MAX_DESCRIPTORS = 16
_FREE_DESCRIPTOR = 1000  # No process that is asked for wants one this high.


def _environment():
    return {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}


class Server:
    """The caller's end of the server, which starts when it is first needed and ends with its caller."""

    def __init__(self):
        self.environment = _environment()
        self.socket = None
        self._process = None
        self._lock = threading.RLock()

    def start(self):
        with self._lock:
            if self.socket is not None:
                return
            self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            root = str(Path(__file__).parents[2])
            program = f"import sys; sys.path.append({root!r}); from {__name__} import main; main()"
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", program],
                    stdin=theirs,
                    stdout=subprocess.DEVNULL,
                    env=self.environment,
                )
            assert self.socket.recv(100), "the fork server did not start"

    def can_run(self, command):
        """Python and its libraries read the environment as they start, so a change to it needs a fresh process."""
        return (
            command[0] == sys.executable
            and _module_and_arguments(command)[0] in _MAIN_MODULES
            and _environment() == self.environment
        )

    def fork(self, request, descriptors):
        """Returns the id of the new process."""
        prctl = ctypes.CDLL(None).prctl
        with self._lock:
            self.start()
            prctl(_PR_SET_CHILD_SUBREAPER, 1)
            try:
                socket.send_fds(self.socket, [json.dumps(request).encode()], descriptors)
                return int(self.socket.recv(100))
            finally:
                prctl(_PR_SET_CHILD_SUBREAPER, 0)


server = Server()


def popen(command, **options):
    """`subprocess.Popen`, by a fork where that makes no difference."""
    is_plain = options.keys() <= _Forked.OPTIONS
    if is_plain and server.can_run(command):
        return _Forked(command, **options)
    return subprocess.Popen(command, **options)


class _Forked(subprocess.Popen):
    OPTIONS = frozenset({"stdin", "stdout", "stderr", "text", "env", "cwd", "pass_fds", "start_new_session"})

    def __init__(self, command, *, env=None, cwd=None, pass_fds=(), start_new_session=False, **options):
        self._passed = {number: number for number in pass_fds}
        umask = Path("/proc/self/status").read_text().partition("Umask:")[2].split()[0]
        self._request = {
            "command": list(map(str, command)),
            "env": dict(os.environ if env is None else env),
            "cwd": str(cwd or os.getcwd()),
            "umask": int(umask, 8),
            "own_session": start_new_session,
        }
        super().__init__(command, **options)

    def _execute_child(self, *arguments):
        """Popen calls this to make the process. It passes both ends of the three standard pipes, or -1."""
        ends = arguments[10:16]
        for number, end in enumerate((ends[0], ends[3], ends[5])):
            self._passed[number] = number if end == -1 else end
        self.pid = server.fork(self._request | {"numbers": list(self._passed)}, list(self._passed.values()))
        self._child_created = True
        self._close_pipe_fds(*ends)


def _module_and_arguments(command):
    words = command[command.index("-m") + 1 :] if "-m" in command else [None]
    return words[0], words[1:]


def main():
    """The server. In each process that it makes, this call goes on to run the module that was asked for."""
    status = [1]
    atexit.register(_exit_at_once, status)
    sys.path.pop()
    requests = socket.socket(fileno=os.dup(0))
    _preload()
    requests.send(b"ready")
    module, arguments = _serve(requests)
    sys.argv = [module, *arguments]
    if module != "crawlerd":
        del sys.modules[module]  # runpy warns of a module that has been imported.
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
        status[0] = 0
    except SystemExit as exit:
        status[0] = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
        raise


def _preload():
    """Imports the package, and does once what a worker or a command does only the first time."""
    root = Path(crawlerd.__file__).parent
    for file in sorted(root.rglob("*.py")):
        names = file.relative_to(root.parent).with_suffix("").parts
        if set(names).isdisjoint({"__init__", *_NOT_PRELOADED}):
            with suppress(ImportError):  # The module needs an extra.
                import_module(".".join(names))
    context = Context(from_table(parse_override("parse.workers=1")))
    check_plugins(context)
    response = Response(200, {"content-type": "text/html"}, b"<title>Title</title><a href=/next>Next</a>")
    Processor(context, ["http"]).process(ParseTask("http://a.test/", CrawlDatum(), 0.0, 0.0, response))
    gc.freeze()


def _serve(requests):
    """Returns only in a new process, with the module that it is to run and the arguments."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        data, descriptors, _, _ = socket.recv_fds(requests, _MAX_REQUEST_BYTES, _MAX_DESCRIPTORS)
        if not data:
            os._exit(0)
        ours, theirs = socket.socketpair()
        if not (middle := os.fork()):
            if os.fork():
                os._exit(0)
            requests.close()
            ours.close()
            return _begin(json.loads(data), descriptors, theirs)
        for descriptor in descriptors:
            os.close(descriptor)
        theirs.close()
        with ours:
            os.waitpid(middle, 0)
            requests.send(ours.recv(100))


def _begin(request, descriptors, to_server):
    module, arguments = _module_and_arguments(request["command"])
    Path("/proc/self/comm").write_text(module.rpartition(".")[2])  # The command line stays the server's.
    if request["own_session"]:
        os.setsid()
    with to_server:
        to_server.send(b"%d" % os.getpid())
        to_server.recv(1)  # This returns once the caller has adopted the process.
    _enter(request, descriptors)
    if module == PARSE_WORKER or (module == "crawlerd" and _WITH_WORKERS.isdisjoint(arguments)):
        return module, arguments
    ChildProcess.popen = popen
    # This process may start workers, and it can adopt only those of a server below it.
    server.socket, requests = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork():
        requests.close()
        return module, arguments
    server.socket.close()
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in request["numbers"]:  # Whoever reads this process's pipes must not wait for its server.
        os.dup2(nothing, number)
    return _serve(requests)


def _enter(request, descriptors):
    """Gives this process the descriptors, the environment and the folder that were asked for."""
    aside = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, _FREE_DESCRIPTOR) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for number, descriptor in zip(request["numbers"], aside, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    if (path := request["env"].get("PYTHONPATH")) and path != os.environ.get("PYTHONPATH"):
        sys.path[:0] = path.split(os.pathsep)  # A test has installed a plugin there.
        all_entry_points.cache_clear()
        installed.cache_clear()
    os.environ.clear()
    os.environ.update(request["env"])
    server.environment = _environment()
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _exit_at_once(status):
    """This runs after the process's threads and other exit handlers, and spares it the teardown of every module."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status[0])
