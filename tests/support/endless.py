"""A site that never runs out of pages."""

import os

from tests.support.web import Reply


def endless_site(site, size=0):
    def page(seen):
        number = int(seen.path.strip("/") or 0)
        links = "".join(f"<a href=/{3 * number + n}>next{n}</a>" for n in (1, 2, 3))
        return Reply(f"<p>page n{number} {os.urandom(size).hex()} {links}")

    site.fallback = page
    site.robots("")
    return site.url()
