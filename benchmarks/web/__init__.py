"""A generated web on loopback, served by a process of its own.

with serve_web(Spec(hosts=50, pages_per_host=200, error_share=0.02)) as web:
    ...  # Crawl web.seeds, with web.settings.
    assert not breaches(web.log.take(), delay_s=1)
"""

from benchmarks.web.log import Request, breaches
from benchmarks.web.running import Web, serve_web
from benchmarks.web.spec import MAX_HOSTS, Spec

__all__ = ["MAX_HOSTS", "Request", "Spec", "Web", "breaches", "serve_web"]
