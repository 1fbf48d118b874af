"""Two machines for a test that is `isolated`: its own network namespace, and a second one inside it.

One veth pair joins the machines' Ray nodes, and can be cut. Over another pair, the second machine reaches
the sites, which the first one serves. Neither machine has a route to anywhere else.
"""

import shlex
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from benchmarks.harness import namespace

FIRST, SECOND = "10.0.0.1", "10.0.0.2"
HEAD = f"{FIRST}:6379"
_RAY_START = [sys.executable, "-m", "ray.scripts.scripts", "start", "--object-store-memory=100000000"]


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Machines:
    """The namespace's end stops all that runs on them."""

    def __init__(self, web, shell):
        self._web = web
        self._shell = shell
        self._site_numbers = count(1)
        self.on_second("true")  # Its namespace exists once it answers.
        for link, network in (("ray", "10.0.0"), ("web", "10.0.1")):
            _run("ip", "link", "add", link, "type", "veth", "peer", "name", link, "netns", str(shell.pid))
            for run, number in ((_run, 1), (self.on_second, 2)):
                run("ip", "address", "add", f"{network}.{number}/24", "dev", link)
                run("ip", "link", "set", link, "up")
        self.on_second("ip", "route", "add", "10.0.2.0/24", "via", "10.0.1.1")
        # Ray finds its own address by asking for the route to 8.8.8.8, so that address is the machine itself.
        for run, own in ((_run, FIRST), (self.on_second, SECOND)):
            run("ip", "route", "add", "local", "8.8.8.8", "dev", "lo", "src", own)

    def on_second(self, *command):
        print(shlex.join(map(str, command)), ">&2 </dev/null; echo $?", file=self._shell.stdin, flush=True)
        assert self._shell.stdout.readline() == "0\n"

    def give_second_its_own(self, folder, disk):
        """The second machine then finds the contents of `disk` at the path `folder`."""
        for each in (folder, disk):
            Path(each).mkdir(exist_ok=True)
        self.on_second("mount", "--bind", disk, folder)

    def site(self):
        """A site that both machines reach."""
        address = f"10.0.2.{next(self._site_numbers)}"
        _run("ip", "address", "add", address, "dev", "lo")
        return self._web.site(address=address)

    def start_head(self):
        options = ["--head", "--port=6379", "--include-dashboard=false", "--disable-usage-stats"]
        _run(*_RAY_START, *options, f"--node-ip-address={FIRST}", "--num-cpus=1")

    def join_second(self):
        self.on_second(*_RAY_START, f"--address={HEAD}", f"--node-ip-address={SECOND}", "--num-cpus=1")

    @contextmanager
    def link_cut(self):
        """Packets vanish with no error, as beyond a failed switch: each machine sends them to a wrong MAC."""
        ends = ((_run, SECOND), (self.on_second, FIRST))
        for run, peer in ends:
            run("ip", "neighbour", "replace", peer, "lladdr", "02:00:00:00:00:00", "dev", "ray")
        yield
        for run, peer in ends:
            run("ip", "neighbour", "delete", peer, "dev", "ray")


@contextmanager
def two_machines(web):
    assert namespace.is_inside()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*namespace.prefix(), "sh"], **pipes) as shell:
        yield Machines(web, shell)
