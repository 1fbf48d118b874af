"""From a response to its parse: decode the body, parse it, obey its headers, resolve its links and score it."""

import hashlib

from crawlerd.core.messages import ParseTask, max_bytes_for
from crawlerd.core.workers.assets import add_named_assets, may_name_assets, resolve_assets
from crawlerd.core.workers.hooks import PageHook
from crawlerd.core.workers.link_limit import LinkLimit
from crawlerd.core.workers.links import LinkResolver
from crawlerd.core.workers.marks import remove_invisible_marks
from crawlerd.model.lifecycle import unavailable_reason
from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers.base import ParseError, Parsers
from crawlerd.plugins.parsers.directives import obey_header, obey_refresh
from crawlerd.plugins.parsers.language import detected_language, language_tag
from crawlerd.plugins.parsers.properties import file_name
from crawlerd.plugins.parsers.sniff import unzipped
from crawlerd.plugins.protocols.coding import decode
from crawlerd.plugins.protocols.download import LARGE_BODY_BYTES
from crawlerd.plugins.protocols.responses import (
    canonical_of,
)
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.scoring.metadata import from_content
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.settings.schema import Settings
from crawlerd.store import warc

MAX_TITLE_CHARS = 500
MAX_METADATA_CHARS = 2000
_MAX_STUB_CHARS = 400  # A page with more main content than this does more than say where to go.


class TooLarge(ParseError):
    """The body is over `fetch.max_bytes`."""


class HandBack(Exception):
    """The body has proved large when decoded, and this worker takes only small ones."""

    def __init__(self, body_bytes: int) -> None:
        self.body_bytes = body_bytes


class ResponseReader:
    """For one parse worker."""

    def __init__(
        self,
        settings: Settings,
        parsers: Parsers,
        rules: UrlRules,
        chain: ScoringChain,
        hook: PageHook | None,
    ) -> None:
        self._settings = settings
        self._parsers = parsers
        self._rules = rules
        self._chain = chain
        self._links = LinkResolver(rules, LinkLimit(settings), settings.urls.max_length)
        self._hook = hook

    def parse(self, task: ParseTask) -> tuple[Content, Parse, list[str]]:
        """Also returns the outlinks that the URL filters refuse."""
        url = task.url
        headers = task.response.headers
        if task.datum.is_asset:
            return self._parse_asset(task)
        content = self.content(task)
        if task.datum.needed_by and not self._parsers.reads(content.content_type):
            return self._parse_asset(task)
        self._chain.pass_score_before_parsing(url, task.datum, content)
        parse = self._parsers.parse(content)
        if (directives := headers.get("x-robots-tag")) and self._settings.obeys_robots_meta(url):
            obey_header(directives, self._settings.agent.name, parse)
        if 0 < parse.unavailable_at <= task.at:
            parse.noindex = True
            parse.note = unavailable_reason(parse.unavailable_at)
        parse.canonical = parse.canonical or canonical_of(headers)
        if parse.kind == "feed" and (task.datum.sitemap_of or task.datum.depth > 1):
            # A feed only repeats the pages that it leads to, so it is searchable only as a seed.
            parse.noindex = True
            parse.text = ""
        obey_refresh(headers.get("refresh", ""), parse)
        if len(parse.text) > _MAX_STUB_CHARS:
            parse.redirect = ""
        if parse.text and _may_hide_pictures(content):
            parse.pictures.append(hashlib.sha256(content.body).hexdigest())
        parse.url = url
        parse.content_type = content.content_type
        parse.content_length = len(content.body)
        if parse.kind == "page" and not parse.title.strip() and "html" not in content.content_type:
            parse.title = file_name(content)
            parse.title_is_file_name = True
        remove_invisible_marks(parse)
        parse.title = _one_line(parse.title, MAX_TITLE_CHARS)
        parse.author = _one_line(parse.author, MAX_TITLE_CHARS)
        parse.description = _one_line(parse.description, MAX_METADATA_CHARS)
        parse.language = (
            language_tag(parse.language)
            or language_tag(headers.get("content-language", ""))
            or detected_language(parse.text)
        )
        if self._hook:
            self._hook.before_links(task, parse)
        if task.datum.needed_by:
            add_named_assets(content, parse, task.datum.needed_by)
        if parse.assets or parse.guessed_assets:
            resolve_assets(parse, self._rules)
        refused = self._links.resolve(parse)
        if self._hook:
            refused += self._hook.after_links(task, content, parse)
        self._chain.pass_score_after_parsing(url, content, parse)
        parse.metadata |= from_content(self._settings.index.metadata.content_keys, content)
        parse.metadata = {str(key): str(value)[:MAX_METADATA_CHARS] for key, value in parse.metadata.items()}
        return content, parse, refused

    def _parse_asset(self, task: ParseTask) -> tuple[Content, Parse, list[str]]:
        """An asset is only stored. It is read just for the other assets that it may name."""
        response = task.response
        if task.failure:
            raise ParseError(task.failure)
        if response.cut:
            raise TooLarge(response.cut)
        declared = response.headers.get("content-type", "")
        body = self._decoded_body(task) if may_name_assets(task.url, declared) else b""
        content = Content(task.url, body, declared.partition(";")[0].strip().lower(), response.headers)
        parse = Parse(kind="asset", noindex=True, url=task.url, content_type=content.content_type)
        parse.content_length = len(body or response.body)
        add_named_assets(content, parse, task.datum.needed_by)
        resolve_assets(parse, self._rules)
        return content, parse, []

    def content(self, task: ParseTask) -> Content:
        headers = task.response.headers
        if not task.failure and (content := warc.converted_content(task.url, task.response)):
            return content
        body = self._decoded_body(task)
        return Content(task.url, body, self._parsers.type_of(headers, body), headers)

    def _decoded_body(self, task: ParseTask) -> bytes:
        response = task.response
        if task.failure or response.cut:
            raise ParseError(task.failure or response.cut)
        limit = max_bytes_for(task.url, task.datum, self._settings.fetch.max_bytes)
        body = decode(response.body, response.headers.get("content-encoding", ""), limit)
        if len(body) <= limit:
            body = unzipped(body, limit, whole=True)
        if len(body) > limit:
            raise TooLarge(f"larger than fetch.max_bytes ({limit} bytes) once decompressed")
        if task.small_only and len(body) > LARGE_BODY_BYTES:
            raise HandBack(len(body))
        return body


def _may_hide_pictures(content: Content) -> bool:
    """The pictures in a document such as a PDF are not read, so only its bytes can prove it a copy."""
    return not (content.content_type.startswith("text/") or "html" in content.content_type)


def _one_line(text: str, max_chars: int) -> str:
    return " ".join(text[: 4 * max_chars].split())[:max_chars]
