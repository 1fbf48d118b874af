"""Rendering's part in a parse worker: finding the pages that need a browser, and reading the DOM that comes back."""

import json
import re
from contextlib import suppress

from msgspec.structs import replace

from crawlerd.core.messages import ParseTask, Unfinished, VisitReport
from crawlerd.core.workers.digests import Digests
from crawlerd.core.workers.hooks import Amendment, NoPage
from crawlerd.features.render import shell
from crawlerd.features.render.routes import RouteLinks
from crawlerd.model.reasons import Reason
from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.protocols.base import Rendering
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.settings.schema import Settings

_MAX_NOTICE_CHARS = 200  # Of what an application shows in place of content that it could not get.
_NEARLY_ALL = 0.8


class RenderingHook:
    """The `PageHook` of a parse worker."""

    def __init__(self, settings: Settings, rules: UrlRules) -> None:
        self._settings = settings
        self._routes = RouteLinks(rules, settings.parse.max_outlinks)

    def before_links(self, task: ParseTask, parse: Parse) -> None:
        if rendering := task.response.rendering:
            parse.base = parse.base or rendering.url
            parse.note = parse.note or rendering.note
            parse.assets += rendering.loaded
            if rendering.location:
                parse.outlinks.append(Outlink(rendering.location))

    def after_links(self, task: ParseTask, content: Content, parse: Parse) -> list[str]:
        rendering = task.response.rendering
        return self._routes.add(content, rendering, parse) if rendering else []

    def review(self, task: ParseTask, content: Content, parse: Parse, digests: Digests) -> Amendment | None:
        if rendering := task.response.rendering:
            return _amendment(digests, cause=_cause_of(rendering, parse.text))
        if "html" not in content.content_type or not content.body:  # An asset's content has no body.
            return None
        is_shell = shell.is_shell(content, parse)
        mode = self._settings.render_mode(task.url)
        is_wanted = mode == "always" or (mode == "auto" and is_shell)
        if is_wanted and not task.stored and task.url.startswith("http"):
            return _amendment(digests, is_shell, Unfinished(task, content.body))
        return _amendment(digests, is_shell) if is_shell else None


def _amendment(
    digests: Digests,
    is_shell: bool = False,
    unfinished: Unfinished | None = None,
    cause: Reason = Reason.OTHER,
) -> Amendment:
    def amend(report: VisitReport) -> None:
        outcome = report.outcome
        assert outcome.page is not None
        outcome.page = replace(outcome.page, is_shell=is_shell, main_digest=digests.main)
        if unfinished or outcome.page.dom_digest:
            # A 304 would say nothing of what the scripts load, so such a page is always fetched whole.
            outcome.page = replace(outcome.page, etag="", last_modified="")
        outcome.cause = cause
        report.unfinished = unfinished

    return amend


def _cause_of(rendering: Rendering, text: str) -> Reason:
    """NOT_RENDERED if the text may only tell of a request that has failed. Raises NoPage."""
    if len(text) > _MAX_NOTICE_CHARS:
        return rendering.cause
    # A shell is served for any route. Only a 404 for the route's data, and a short notice, tell that there is no page.
    if rendering.missing_url:
        raise NoPage(f"its content is missing: {rendering.missing_url} was not found")
    if rendering.partial_data is None or _stands_in(rendering.partial_data, text):
        return rendering.cause
    return Reason.NOT_RENDERED


def _stands_in(answers: list[bytes], text: str) -> bool:
    """Content comes from the data that a page has loaded, whereas an error message comes from its scripts."""
    data = " ".join(map(_text_of, answers)).casefold()
    words = re.findall(r"\w+", text.casefold())
    return sum(len(word) for word in words if word in data) > _NEARLY_ALL * sum(map(len, words))


def _text_of(answer: bytes) -> str:
    """JSON may spell its letters as escapes."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(answer), ensure_ascii=False)
    return answer.decode(errors="replace")
