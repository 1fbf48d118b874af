"""The options that make any of Crawlee's crawlers run at its fastest."""

from datetime import timedelta
from typing import Any

from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.storage_clients import MemoryStorageClient


def fastest_options(concurrency: int) -> dict[str, Any]:
    """The crawler obeys robots.txt, and stores nothing."""
    return {
        # Left alone, the autoscaler holds back when the machine is busy, as it is meant to be here.
        "configuration": Configuration(
            max_used_cpu_ratio=1.0, max_used_memory_ratio=1.0, max_event_loop_delay=timedelta(minutes=1)
        ),
        "concurrency_settings": ConcurrencySettings(
            min_concurrency=concurrency, desired_concurrency=concurrency, max_concurrency=concurrency
        ),
        "configure_logging": False,
        "max_request_retries": 0,
        "respect_robots_txt_file": True,
        "retry_on_blocked": False,
        "storage_client": MemoryStorageClient(),
        "use_session_pool": False,
    }
