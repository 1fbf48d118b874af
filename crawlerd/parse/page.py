"""What a parse worker does with a response: decode, parse, resolve links, score, sign and compress."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from crawlerd.errors import describe
from crawlerd.messages import ParseTask, VisitReport, max_bytes_for
from crawlerd.model import Content, Outcome, Outlink, Page, Parse, Result
from crawlerd.parsers.base import ParseError, Parsers
from crawlerd.parsers.directives import obey_header, refresh_target
from crawlerd.parsers.signatures import Signature, digest, likeness
from crawlerd.parsers.sniff import unzipped
from crawlerd.plugins import Context, Kind, load_one
from crawlerd.protocols.coding import CodingError, decode
from crawlerd.responses import location_of, result_of, status_text, validators
from crawlerd.scoring.chain import ScoringChain
from crawlerd.scoring.metadata import from_content
from crawlerd.store import warc
from crawlerd.store.segments import ParseText, frame
from crawlerd.urls.normalise import resolve
from crawlerd.urls.rules import UrlRules, may_lead_to
from crawlerd.urls.traps import families, gist, subdomain_family

_CANONICAL_HEADER = re.compile(r"""<([^<>]*)>[^,<]*;\s*rel="?canonical\b""", re.I)
MAX_TITLE_CHARS = 500
MAX_ANCHOR_CHARS = 100
MAX_ANCHORS_PER_TARGET = 3
MAX_METADATA_CHARS = 2000


class Processor:
    def __init__(self, context: Context, schemes: Iterable[str]) -> None:
        self._settings = context.settings
        self._parsers = Parsers(context)
        self._rules = UrlRules(context, schemes)
        self._chain = ScoringChain.load(context)
        self._signature: Signature = load_one(Kind.SIGNATURE, context)
        self._errors_reported = self._chain.errors.copy()

    def process(self, task: ParseTask) -> VisitReport:
        response, earlier = task.response, task.datum.page
        outcome = Outcome(task.url, result_of(response.status), task.at, response.status)
        outcome.retry_at, outcome.elapsed_s = task.retry_at, round(task.elapsed_s, 4)
        outcome.set_cookie = "set-cookie" in response.headers
        report = VisitReport(outcome)
        payload = warc.payload_digest(response.body)
        if outcome.result is Result.FETCHED:
            self._page(task, payload, report)
        elif outcome.result in (Result.REDIR_PERM, Result.REDIR_TEMP):
            self._redirect(task, outcome)
        elif outcome.result is not Result.NOTMODIFIED:
            outcome.reason = status_text(response.status)
        elif earlier is None:
            outcome.result, outcome.reason = Result.RETRY, "HTTP 304, though the request had no condition"
        same = earlier is not None and outcome.page is not None and payload == earlier.payload_digest
        if earlier and (same or outcome.result is Result.NOTMODIFIED):
            report.record = warc.revisit_record(task.url, task.at, response, earlier)
            if outcome.page is not None:
                self._reuse(earlier, outcome.page, report)
        elif not task.stored:
            report.record = warc.response_record(task.url, task.at, response, payload)
        if self._chain.errors:
            report.errors = dict(self._chain.errors - self._errors_reported)
            self._errors_reported = self._chain.errors.copy()
        return report

    @staticmethod
    def _reuse(earlier: Page, page: Page, report: VisitReport) -> None:
        """The body is stored already, and so is its parse unless the settings or headers have changed that."""
        report.outcome.page, report.same_body = replace(page, fetched_at=earlier.fetched_at), True
        if page.parse_digest == earlier.parse_digest:
            report.parse_data = report.parse_text = b""

    def _redirect(self, task: ParseTask, outcome: Outcome) -> None:
        try:
            outcome.location = self._rules.normalise(location_of(task.response), task.url)
            if not may_lead_to(task.url, outcome.location):
                outcome.location = ""
                raise ValueError("the web cannot lead to a local file")
        except ValueError as error:
            outcome.result = Result.DENIED
            outcome.reason = (
                f"{status_text(outcome.http_status)}, but the redirect cannot be followed: {error}"
            )

    def _page(self, task: ParseTask, payload: str, report: VisitReport) -> None:
        outcome = report.outcome
        try:
            content, parse, report.refused = self.parse(task)
            parse_text = frame([ParseText(task.url, parse.text)])
            signature = str(self._signature.signature(content, parse))
            text, parse.text = parse.text, ""
            parse_data = frame([parse])
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            outcome.result, outcome.reason = Result.UNREADABLE, _reason(error)
            return
        text_digest = digest(parse.title, text) if text else ""
        facts = [
            parse.title,
            str(parse.noindex),
            str(parse.metadata),
            parse.content_type,
            parse.canonical,
            parse.kind,
        ]
        parse_digest = digest(
            text_digest, *facts, *[f"{link.url} {link.anchor} {link.modified_at}" for link in parse.outlinks]
        )
        etag, last_modified = validators(task.response)
        outcome.page = Page(
            task.at,
            payload,
            parse_digest,
            signature,
            etag=etag,
            last_modified=last_modified,
            noindex=parse.noindex,
            text_digest=text_digest,
            canonical=parse.canonical,
            likeness=likeness(parse.title, text, text_digest),
        )
        outcome.reason = parse.note
        if parse.noindex and not parse.note:
            outcome.reason = (
                "it asks not to be indexed (noindex)" if parse.kind == "page" else "a sitemap, so not indexed"
            )
        datum, targets = task.datum, (link.url for link in parse.outlinks)
        if not datum.fetched_at and (
            (task.host_is_new and subdomain_family(task.url))
            or any(not family.exact for family in families(task.url, datum.depth, datum.parent))
        ):
            outcome.gist = gist(task.url, f"{parse.title} {text}", targets, every_target=parse.kind != "page")
        report.parse, report.parse_data, report.parse_text = parse, parse_data, parse_text

    def parse(self, task: ParseTask) -> tuple[Content, Parse, list[str]]:
        """Also returns the outlinks that the URL filters refuse."""
        url, response, limit = (
            task.url,
            task.response,
            max_bytes_for(task.datum, self._settings.fetch.max_bytes),
        )
        if task.failure or response.cut:
            raise ParseError(task.failure or response.cut)
        body = decode(response.body, response.headers.get("content-encoding", ""), limit)
        body = unzipped(body, limit, whole=True) if len(body) <= limit else body
        if len(body) > limit:
            raise ParseError(f"larger than fetch.max_bytes ({limit} bytes) once decompressed")
        content = Content(url, body, self._parsers.type_of(response.headers, body), response.headers)
        self._chain.pass_score_before_parsing(url, task.datum, content)
        parse = self._parsers.parse(content)
        if header := response.headers.get("x-robots-tag"):
            obey_header(header, self._settings.agent.name, parse)
        if canonical := _CANONICAL_HEADER.search(response.headers.get("link", "")):
            parse.canonical = parse.canonical or canonical[1]
        parse.noindex = parse.noindex or bool(task.datum.sitemap_of and parse.kind == "feed")
        if target := refresh_target(response.headers.get("refresh", "")):
            parse.outlinks.append(Outlink(target))
        parse.url, parse.content_type, parse.content_length = url, content.content_type, len(body)
        parse.title = " ".join(parse.title[: 4 * MAX_TITLE_CHARS].split())[:MAX_TITLE_CHARS]
        refused = self._resolve_links(parse)
        self._chain.pass_score_after_parsing(url, content, parse)
        parse.metadata |= from_content(self._settings.index.metadata.content_keys, content)
        parse.metadata = {str(key): str(value)[:MAX_METADATA_CHARS] for key, value in parse.metadata.items()}
        return content, parse, refused

    def _resolve_links(self, parse: Parse) -> list[str]:
        """Leaves each distinct pair of URL and anchor once, in page order, and no link to the page itself."""
        found = [] if parse.nofollow else list(dict.fromkeys(parse.outlinks))
        canonical = parse.canonical.partition("#")[0].strip()
        found = [Outlink(canonical), *found] if canonical and not parse.nofollow else found
        limit = self._settings.parse.max_outlinks
        hrefs = list(dict.fromkeys([link.url for link in found]))
        if len(hrefs) > limit:
            parse.note = f"only the first {limit} of its {len(hrefs)} links are kept (parse.max_outlinks)"
        try:
            base = resolve(parse.base, parse.url) if parse.base else parse.url
        except ValueError:
            base = parse.url
        targets = self._rules.links(hrefs[:limit], base)
        named = self._rules.links([canonical], base)[canonical] if canonical else None
        parse.canonical = named[0] if named else ""
        modified: dict[str, float] = {}
        anchors: dict[str, list[str]] = {}
        refused = []
        for link in found:
            target = targets.get(link.url)
            if target is None or target[0] == parse.url:
                continue
            url, refusal = target
            if link.modified_at:
                modified[url] = float(link.modified_at)
            if url not in anchors:
                if not may_lead_to(parse.url, url):
                    continue
                anchors[url] = []
                if refusal:
                    refused.append(url)
            texts = anchors[url]
            text = " ".join(link.anchor.replace("\0", " ").split())[:MAX_ANCHOR_CHARS]
            if text and len(texts) < MAX_ANCHORS_PER_TARGET and text not in texts:
                texts.append(text)
        parse.outlinks = [
            Outlink(url, text, modified.get(url, 0.0))
            for url, texts in anchors.items()
            for text in texts or [""]
        ]
        parse.base = ""
        return refused


def _reason(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "parsing it needs more memory than a worker may use"
    return (
        str(error) if isinstance(error, ParseError | CodingError) else f"its parser failed: {describe(error)}"
    )
