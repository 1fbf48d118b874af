"""Joining a Ray cluster, or starting one on this machine. Ray reads its environment as it is imported."""

import logging
import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from crawlerd.model.errors import CrawlerdError, UsageError, describe
from crawlerd.settings.schema import MIB
from crawlerd.util.installation import install_command

log = logging.getLogger(__name__)
_CONNECT_TIMEOUT_S = 5.0


def prepare(address: str | None) -> None:
    """Call before Ray is imported. This refuses what cannot work, far sooner than Ray would."""
    if find_spec("ray") is None:
        raise UsageError(f"shards need the extra `cluster`: {install_command('cluster')}")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # Ray's handler would report SIGTERM as a crash.
    # Under `uv run`, Ray would upload the working directory to every node, with any crawl that is in it.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    if address is None:
        # Whoever can reach a Ray can run any code on it. This one's token is known to its own processes alone.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps Ray to loopback.
        # The raylet's first try to reach its own object store often fails, and Ray would then wait a second.
        os.environ["RAY_raylet_client_connect_timeout_milliseconds"] = "50"  # noqa: SIM112
        os.environ["RAY_raylet_client_num_connect_attempts"] = "200"  # noqa: SIM112
        # Ray would start a worker for each core, and wait for them all. A crawl needs one for each shard.
        os.environ["RAY_prestart_worker_first_driver"] = "0"  # noqa: SIM112
        return
    parts = re.fullmatch(r"\[?([^/\s]+?)\]?:([0-9]{1,5})", address)
    if parts is None or int(parts[2]) > 65535:
        raise UsageError(
            f"--ray takes the head node's HOST:PORT, as `ray start --head` prints it, not {address!r}"
        )
    try:
        socket.create_connection((parts[1], int(parts[2])), _CONNECT_TIMEOUT_S).close()
    except OSError as error:
        raise CrawlerdError(
            f"no Ray cluster answers at {address} ({error.strerror or error}); "
            "start one with `ray start --head`, or leave out --ray to use this machine"
        ) from None


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    import ray
    from ray._private import worker
    from ray.exceptions import AuthenticationError

    # Ray reports every dead actor on stdout, which is for results. The coordinator logs those that matter.
    worker.print_to_stdstream = lambda data, ignore_prefix: log.debug("Ray: %s", *data["lines"][:1])
    with ExitStack() as held:
        try:
            own = {} if address else _own_ray(held)
            held.callback(ray.shutdown)
            ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **own)
        except AuthenticationError:
            raise CrawlerdError(
                f"the Ray cluster at {address} wants its token; set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN as its nodes do"
            ) from None
        except Exception as error:
            if address is None:
                raise CrawlerdError(
                    f"Ray did not start ({describe(error)}); it needs a folder with a short path, which RAY_TMPDIR can name"
                ) from None
            raise CrawlerdError(
                f"cannot join the Ray cluster at {address} ({describe(error)}); run this on one of its nodes, "
                "with the same versions of Ray and Python, and with its RAY_AUTH_MODE and token"
            ) from None
        yield


def _own_ray(held: ExitStack) -> dict[str, Any]:
    from ray._private.node import Node

    # Even with the dashboard and usage reports off, Ray starts its API server, which probes cloud metadata services.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    # One machine needs no autoscaler, which delays the end by a second. The shards send their logs themselves.
    Node.start_monitor = lambda *_, **__: None  # type: ignore[method-assign]
    Node.start_log_monitor = lambda *_, **__: None  # type: ignore[method-assign]
    # Ray's usual folder, which has its sockets, is open to every user and is never cleared.
    folder = TemporaryDirectory(prefix="ray", dir=os.environ.get("RAY_TMPDIR"), ignore_cleanup_errors=True)
    return {
        "include_dashboard": False,
        "object_store_memory": 128 * MIB,
        "_node_ip_address": "127.0.0.1",
        "_temp_dir": f"{held.enter_context(folder)}/r",  # Ray makes this subfolder world-writable.
    }
