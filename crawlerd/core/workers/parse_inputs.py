"""The digest of all that a parse depends on. While that stays the same, a page need not be parsed again. No I/O.

It covers the body, the headers and the facts of the record that a parse reads, the settings with their files, and
the release. A third party's plugin may read anything, so nothing is proved while one runs in the workers.
"""

import re
from importlib.metadata import version

from msgspec.structs import asdict

from crawlerd.core.messages import ParseTask, max_bytes_for
from crawlerd.core.workers.briefing import WORKER_PLUGINS
from crawlerd.model.records import PARSER_VERSION
from crawlerd.plugins.loading import Context, enabled, installed
from crawlerd.plugins.parsers.signatures import digest
from crawlerd.plugins.protocols.responses import BODY_HEADERS, DIRECTIVE_HEADERS
from crawlerd.store import warc

# Every header that a built-in plugin or the `ResponseReader` reads, apart from those that settings name.
_HEADERS = (*BODY_HEADERS, *DIRECTIVE_HEADERS, "content-language", "content-disposition")
# No parse reads these sections of the settings. Any other section counts, so a new one is safe.
_OTHER_SECTIONS = (
    "generate", "schedule", "dedup", "traps", "search", "segments", "storage", "control", "web", "log", "webhooks",
)  # fmt: skip
# Some servers write the time, or a random file name, into the header of each gzip stream (RFC 1952, section 2.3).
_GZIP_HEADER = re.compile(rb"\x1f\x8b\x08(?:\x00.{6}|\x08.{6}[^\0]*\0)", re.S)


class ParseInputs:
    """For one parse worker. Make it after the plugins, which read their files into the context."""

    def __init__(self, context: Context) -> None:
        settings = context.settings
        self._max_bytes = settings.fetch.max_bytes
        scoring_keys = settings.scoring.metadata
        keys = (*settings.index.metadata.content_keys, *scoring_keys.content_keys, *scoring_keys.parse_keys)
        self._headers = (*_HEADERS, *map(str.lower, keys))
        plugins = [installed(kind)[name] for kind in WORKER_PLUGINS for name in enabled(kind, settings)]
        self._are_known = all(plugin.module.startswith("crawlerd.") for plugin in plugins)
        sections = {name: value for name, value in asdict(settings).items() if name not in _OTHER_SECTIONS}
        sections["fetch"] = settings.fetch.protocols, settings.fetch.file_roots, settings.fetch.assets
        self._setup = _digest_of(version("crawlerd"), PARSER_VERSION, sections, sorted(context.files.items()))

    def digest(self, task: ParseTask, payload: str, unavailable_at: float) -> str:
        """Empty if the parse may depend on more. `payload` is the digest of the body as it was sent."""
        response = task.response
        datum = task.datum
        if not self._are_known or task.stored or task.failure or response.cut or response.rendering:
            return ""
        # An asset's signature is the digest of its whole payload.
        is_gzipped_page = datum.role == "page" and response.headers.get("content-encoding") == "gzip"
        if is_gzipped_page and (header := _GZIP_HEADER.match(response.body)):
            payload = f"deflated {warc.payload_digest(response.body[header.end() :])}"
        return _digest_of(
            self._setup,
            payload,
            [response.headers.get(name) for name in self._headers],
            datum.is_asset,
            datum.needed_by,
            datum.metadata,
            bool(datum.sitemap_of) or datum.depth > 1,
            max_bytes_for(task.url, datum, self._max_bytes),
            0 < unavailable_at <= task.at,
        )


def _digest_of(*values: object) -> str:
    return digest(ascii(values))
