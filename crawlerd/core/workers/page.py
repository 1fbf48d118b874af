"""What a parse worker reports of a response: the outcome, the page with its digests, and the frames to store."""

import logging
import pkgutil
from collections.abc import Iterable
from contextlib import closing

from msgspec.structs import replace

from crawlerd.core.messages import (
    HandedBack,
    Inspected,
    Inspection,
    ParseTask,
    Reply,
    Task,
    VisitReport,
)
from crawlerd.core.workers.digests import digests_of
from crawlerd.core.workers.hooks import NoPage, PageHook
from crawlerd.core.workers.parse_inputs import ParseInputs
from crawlerd.core.workers.response_reader import HandBack, ResponseReader, TooLarge
from crawlerd.core.workers.sketch import sketch_of
from crawlerd.core.workers.volatile import keep_stored_wording
from crawlerd.model.errors import DamageError, describe
from crawlerd.model.reasons import Reason
from crawlerd.model.records import NOWHERE, PARSER_VERSION, CrawlDatum, Outcome, Page, Parse, Part, Result
from crawlerd.plugins.loading import Context, Kind, load_one
from crawlerd.plugins.parsers.base import ParseError, Parsers
from crawlerd.plugins.parsers.dates import drop_future_dates
from crawlerd.plugins.parsers.signatures import Signature
from crawlerd.plugins.parsers.terms import defined_in
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.protocols.coding import CodingError
from crawlerd.plugins.protocols.responses import (
    BODY_HEADERS,
    DIRECTIVE_HEADERS,
    kept_headers,
    location_of,
    result_of,
    status_text,
    validators,
    with_present_headers,
)
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.rules import UrlRules, may_lead_to
from crawlerd.store import warc
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.segments import SegmentReader, drop_text, frame, text_of

log = logging.getLogger(__name__)
_LINK_OVERHEAD_BYTES = 200  # The objects that hold one link.


class Processor:
    """Turns a `ParseTask` into a `VisitReport`. Each worker has one, with plugins of its own."""

    def __init__(self, context: Context, schemes: Iterable[str], hook: str = "") -> None:
        settings = context.settings
        self._segments = CrawlDirectory(context.directory).segments
        self._now = context.now
        self._parsers = Parsers(context)
        self._rules = UrlRules(context, schemes)
        self._chain = ScoringChain.load(context)
        self._hook: PageHook | None = pkgutil.resolve_name(hook)(settings, self._rules) if hook else None
        self.reader = ResponseReader(settings, self._parsers, self._rules, self._chain, self._hook)
        self._signature: Signature = load_one(Kind.SIGNATURE, context)
        self._inputs = ParseInputs(context)
        self._errors_reported = self._chain.errors.copy()
        metadata_keys = (*settings.index.metadata.content_keys, *settings.scoring.metadata.content_keys)
        as_metadata = {key.lower() for key in metadata_keys} - {*BODY_HEADERS, "content-length"}
        self._updatable_headers = tuple(sorted({*DIRECTIVE_HEADERS, *as_metadata}))  # By a 304.

    def reply(self, task: Task) -> Reply:
        try:
            return self._inspect(task) if isinstance(task, Inspection) else self.process(task)
        except HandBack as large:
            return HandedBack(large.body_bytes)

    def _inspect(self, task: Inspection) -> Inspected:
        function = pkgutil.resolve_name(task.function)
        try:
            return Inspected(function(self.reader.content(task), task.argument))
        except (KeyboardInterrupt, SystemExit, HandBack):
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            log.debug("%s cannot be inspected: %s", task.url, _reason_for_error(error))
            return Inspected(None)

    def process(self, task: ParseTask) -> VisitReport:
        response = task.response
        earlier = task.datum.page
        outcome = Outcome(task.url, result_of(response.status), task.at, response.status)
        outcome.retry_at = task.retry_at
        outcome.elapsed_s = round(task.elapsed_s, 4)
        outcome.set_cookie = "set-cookie" in response.headers
        outcome.role = task.datum.role
        report = VisitReport(outcome)
        payload = warc.payload_digest(response.body)
        if outcome.result is Result.FETCHED:
            self._fetched(task, payload, report)
        elif outcome.result in (Result.REDIR_PERM, Result.REDIR_TEMP):
            self._redirect(task, outcome)
        elif outcome.result is not Result.NOTMODIFIED:
            outcome.reason = status_text(response.status)
        elif earlier is None:
            outcome.result = Result.RETRY
            outcome.reason = "HTTP 304, though the request had no condition"
        else:
            self._revalidate(task, earlier, report)
        if earlier is not None and (report.same_body or response.status == 304):
            report.record = warc.revisit_record(task.url, task.at, response, earlier)
        elif not task.stored:
            report.record = warc.response_record(task.url, task.at, response, payload)
        if self._chain.errors:
            report.errors = dict(self._chain.errors - self._errors_reported)
            self._errors_reported = self._chain.errors.copy()
        return report

    def _fetched(self, task: ParseTask, payload: str, report: VisitReport) -> None:
        """Report the stored parse if the response would give the same again, and otherwise parse the response."""
        earlier = task.datum.page
        if earlier is None or not self._has_same_inputs(task, payload, earlier):
            self._page(task, payload, report)
            return
        try:
            with closing(SegmentReader(self._segments)) as reader:
                parse = reader.parse_data(earlier)
                parse_data = reader.raw(Part.PARSE_DATA, earlier.parse_data)
                parse_text = reader.checked(Part.PARSE_TEXT, earlier.parse_text)
        except DamageError:  # With no digest to match, the new parse is stored in place of the damaged one.
            datum = replace(task.datum, page=replace(earlier, parse_digest=""))
            self._page(replace(task, datum=datum), payload, report)
            return
        is_same_body = payload == earlier.payload_digest
        etag, last_modified = validators(task.response)
        headers = self._headers_to_keep(task.response, is_same_body)
        page = replace(earlier, etag=etag, last_modified=last_modified, headers=headers)
        if not is_same_body:
            # Only gzip's header differs. The response is stored whole, with a copy of the parse.
            page = replace(page, fetched_at=task.at, payload_digest=payload)
            report.parse_data = parse_data
            report.parse_text = parse_text
        _repeat_page(page, report)
        report.same_body = is_same_body
        _report_parse(parse, report)

    def _has_same_inputs(self, task: ParseTask, payload: str, page: Page) -> bool:
        # A URL's first visit is always parsed, because the traps need its sketch. A reused parse has none.
        if not (page.inputs_digest and task.datum.fetched_at):
            return False
        return page.inputs_digest == self._inputs.digest(task, payload, page.unavailable_at)

    def _revalidate(self, task: ParseTask, earlier: Page, report: VisitReport) -> None:
        """A 304's headers replace those of the stored response (RFC 9111, section 4.3.4)."""
        outcome = report.outcome
        etag, last_modified = validators(task.response, earlier)
        brought = kept_headers(task.response.headers, self._updatable_headers)
        known = dict(earlier.headers or ())
        has_new_headers = any(value != known.get(name, "") for name, value in brought.items())
        has_new_validators = (etag, last_modified) != (earlier.etag, earlier.last_modified)
        is_outdated = earlier.is_outdated or earlier.is_asset != task.datum.is_asset
        if not (has_new_headers or has_new_validators or is_outdated):
            if earlier.headers is not None:
                # Compaction keeps only the latest revisit, so each must repeat what the earlier ones changed.
                _repeat_page(earlier, report)
            return
        try:
            stored = self._stored_response(earlier)
        except DamageError as error:
            if task.datum.retries:  # The damage is real. Update finds it too, and has the page fetched whole.
                _repeat_page(replace(earlier, etag="", last_modified=""), report)
            else:  # Compaction has probably moved the response since this URL was leased.
                outcome.result = Result.RETRY
                outcome.reason = str(error)
            return
        updated = replace(stored, headers=stored.headers | brought)
        self._page(replace(task, response=updated), earlier.payload_digest, report)
        if outcome.page is not None:
            outcome.page = replace(outcome.page, etag=etag, last_modified=last_modified)

    def _stored_response(self, page: Page) -> Response:
        # The file is not kept open, or compaction and `purge` could not free it.
        with closing(SegmentReader(self._segments)) as reader:
            return with_present_headers(reader.response(page.content), page)

    def _redirect(self, task: ParseTask, outcome: Outcome) -> None:
        try:
            location = self._rules.normalise(location_of(task.response), task.url, task.datum.is_asset)
            if not may_lead_to(task.url, location):
                raise ValueError("the web cannot lead to a local file")
        except ValueError as error:
            status = status_text(outcome.http_status)
            outcome.result = Result.DENIED
            outcome.reason = f"{status}, but the redirect cannot be followed: {error}"
        else:
            outcome.location = location

    def _page(self, task: ParseTask, payload: str, report: VisitReport) -> None:
        """Parse a body whose digest is `payload`, and put the page and its frames into the report."""
        outcome = report.outcome
        earlier = task.datum.page
        dom_digest = warc.conversion_digest(task.response)
        if earlier is not None and (earlier.payload_digest != payload or earlier.dom_digest != dom_digest):
            earlier = None  # From here on, `earlier` is a stored page with this very body and DOM.
        fetched_at = task.at if earlier is None else earlier.fetched_at
        scoring_errors = self._chain.errors.total()
        try:
            content, parse, report.refused = self.reader.parse(task)
            had_future_date = drop_future_dates(parse, self._now())
            parse.worded_at = fetched_at
            digests = digests_of(parse)
            if self._keeps_stored_wording(task.datum, parse, digests.export):
                digests = digests_of(parse)
            parse.defined_names = defined_in(parse)
            parse_text = frame([text_of(parse)])
            is_asset = parse.kind == "asset"
            signature = payload if is_asset else str(self._signature.signature(content, parse))
            amend = self._hook.review(task, content, parse, digests) if self._hook else None
            needs_sketch = not is_asset and _needs_sketch(task)
            sketch = sketch_of(task.url, task.datum.parent, parse) if needs_sketch else None
            del content  # The decoded body may be large.
            parse.content_links = None
            parse.other_unlinked_text = None
            drop_text(parse)
            parse_data = frame([parse])
        except NoPage as absence:
            outcome.result = Result.GONE
            outcome.reason = str(absence)
            return
        except (KeyboardInterrupt, SystemExit, HandBack):
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            outcome.result = Result.UNREADABLE
            outcome.reason = _reason_for_error(error)
            outcome.cause = Reason.TOO_LARGE if isinstance(error, TooLarge) else Reason.OTHER
            return
        if parse.redirect:
            outcome.result = Result.REDIR_PERM
            outcome.location = parse.redirect
            return
        report.same_body = earlier is not None
        etag, last_modified = validators(task.response)
        # An amended page, such as one that needs a browser, depends on more than its response.
        may_differ = amend or had_future_date or self._chain.errors.total() > scoring_errors
        outcome.page = Page(
            fetched_at,
            payload,
            digests.parse,
            signature,
            etag=etag,
            last_modified=last_modified,
            noindex=parse.noindex,
            unavailable_at=parse.unavailable_at,
            text_digest=digests.text,
            export_digest=digests.export,
            parser_version=PARSER_VERSION,
            nofollow=parse.nofollow,
            is_asset=is_asset,
            dom_digest=dom_digest,
            canonical=parse.canonical,
            headers=self._headers_to_keep(task.response, report.same_body),
            inputs_digest="" if may_differ else self._inputs.digest(task, payload, parse.unavailable_at),
        )
        outcome.sketch = sketch
        _report_parse(parse, report)
        if earlier is None or earlier.parse_digest != digests.parse:
            report.parse_data = parse_data
            report.parse_text = parse_text
        if amend:
            amend(report)

    def _keeps_stored_wording(self, datum: CrawlDatum, parse: Parse, export_digest: str) -> bool:
        page = datum.page
        if page is None or page.is_outdated or page.export_digest == export_digest or not parse.text:
            return False
        try:
            with closing(SegmentReader(self._segments)) as reader:
                return keep_stored_wording(parse, reader.parse(page), self._rules)
        except DamageError:  # Compaction may have moved the page. It then counts as changed.
            return False

    def _headers_to_keep(self, response: Response, is_revisit: bool) -> tuple[tuple[str, str], ...] | None:
        """`Page.headers`. Most pages need none: their stored response is up to date, and has no directive."""
        kept = kept_headers(response.headers, self._updatable_headers)
        if not is_revisit and not any(kept.values()):
            return None
        return tuple((kept | kept_headers(response.headers, BODY_HEADERS)).items())


def _repeat_page(page: Page, report: VisitReport) -> None:
    """Report the stored page again. Update fills in where its frames lie by then."""
    report.outcome.page = replace(page, content=NOWHERE, parse_data=NOWHERE, parse_text=NOWHERE)
    report.same_body = True


def _report_parse(parse: Parse, report: VisitReport) -> None:
    report.outcome.reason = _reason_for_page(parse)
    report.parse = parse
    report.link_bytes = sum([len(link.url) + _LINK_OVERHEAD_BYTES for link in parse.outlinks])
    if parse.assets:
        report.link_bytes += sum([len(url) + _LINK_OVERHEAD_BYTES for url in parse.assets])


def _needs_sketch(task: ParseTask) -> bool:
    """Whether the visit can teach whether the URL's pattern is useful."""
    return not task.datum.fetched_at or bool(task.datum.charged_to)


def _reason_for_page(parse: Parse) -> str:
    if parse.note or not parse.noindex or parse.kind == "asset":
        return parse.note
    return (
        "it asks not to be indexed (noindex)"
        if parse.kind == "page"
        else f"a {parse.kind.removesuffix('_index')}, so not indexed"
    )


def _reason_for_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "parsing it needs more memory than a worker may use"
    if isinstance(error, ParseError | CodingError):
        return str(error)
    return f"its parser failed: {describe(error)}"
