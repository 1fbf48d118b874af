import gzip

import pytest

from crawlerd.core.workers.page import Processor
from crawlerd.engine.scripted_pages import PAGE_HOOK
from crawlerd.model.reasons import Reason
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Rendering
from crawlerd.store import warc
from tests.support.harness import data_file, data_rows
from tests.support.parsing import task_for

PROCESSOR = Processor(Context(), ["http"], PAGE_HOOK)
SCRIPT = "<script src=/app.js></script>"
MENU = "<nav>" + "<a href=/a>A rather long entry of the menu</a> " * 10 + "</nav>"
PAGE = "http://a.test/dir/page"


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        pytest.param("", True, id="nothing-but-a-script"),
        pytest.param("<div id=root></div>", True, id="empty-mount-point"),
        pytest.param("<app-root>One moment</app-root>", True, id="component-with-a-placeholder"),
        pytest.param("<div id=list><p>Loading…</p></div>", True, id="waiting"),
        pytest.param("<h1>Shop</h1><div id=products></div>", True, id="heading-and-a-mount-point"),
        pytest.param(f"{MENU}<main></main><footer>{'Small print. ' * 20}</footer>", True, id="menus-only"),
        pytest.param(
            f"<noscript>{'Please enable it. ' * 12}</noscript><div id=app></div>", True, id="noscript"
        ),
        pytest.param(f"<div id=root></div><div>{'We use cookies. ' * 10}</div>", True, id="banner"),
        pytest.param(f"<div id=app>{'Please enable JavaScript. ' * 6}</div>", True, id="plea-for-scripts"),
        pytest.param(f"<div id=app>{'Some text. ' * 15}</div>", False, id="filled-by-the-server"),
        pytest.param(f"<p>{'Some text. ' * 15}</p><div id=modal-root></div>", False, id="text-and-a-dialog"),
        pytest.param("<p>{{ message }}</p>", True, id="template"),
        pytest.param("<p>Hi</p><script>document.write('more')</script>", True, id="writes-itself"),
        pytest.param("<h1>Contact</h1><p>Ring us.</p>", False, id="short-page"),
        pytest.param("<div id=content><p>Ring us.</p></div>", False, id="short-page-in-a-container"),
        pytest.param("<main><img src=/photo.jpg></main>", False, id="picture"),
        pytest.param("<form><input name=q></form>", False, id="form"),
        pytest.param(f"<p>{'Some text. ' * 15}</p><div id=comments></div>", False, id="text-and-a-widget"),
    ],
)
def test_a_shell_has_a_place_for_content_and_no_content(body, is_shell):
    report = PROCESSOR.process(task_for(f"<!doctype html><body>{body}{SCRIPT}"))
    assert report.outcome.page.is_shell is is_shell
    assert (report.unfinished is not None) is is_shell


def test_real_pages_with_scripts_and_little_text_are_no_shells():
    """The pages with the shortest main content are those that could be mistaken."""
    rows = [row for row in data_rows("extraction/gold.jsonl") if row["text"]]
    for row in sorted(rows, key=lambda row: len(row["text"]))[:20]:
        body = gzip.decompress(data_file(f"extraction/{row['file']}").read_bytes())
        assert not PROCESSOR.process(task_for(body + SCRIPT.encode())).outcome.page.is_shell, row["id"]


def rendered(dom, route="", has_routes=True, **facts):
    task = task_for(SCRIPT)
    task.url += route
    task.response.rendering = Rendering(dom.encode(), task.url, has_routes, **facts)
    return PROCESSOR.process(task)


@pytest.mark.parametrize(
    ("href", "route"),
    [
        ("#/guide", "#/guide"),
        ("#!guide", "#!guide"),
        (f"{PAGE}#!/guide", "#!/guide"),
        ("#/guide#usage", "#/guide"),
        ("#/caf%c3%a9", "#/caf%C3%A9"),
        ("#/café", "#/caf%C3%A9"),
        ("#/guide?id=other-heading", "#/guide"),
        ("#/item?sku=7", "#/item?sku=7"),
        ("#/", None),
        ("#!", None),
        ("#top", None),
        ("#/slide", None),
    ],
)
def test_a_route_is_a_link(href, route):
    dom = f'<h2 id=usage><a href="#/?id=usage">Usage</a></h2><p id=/slide><a href="{href}">there</a>'
    assert [link.url for link in rendered(dom).parse.outlinks] == ([PAGE + route] if route else [])


def test_a_page_that_ignores_its_fragment_has_no_routes():
    assert rendered('<a href="#/guide">there</a>', has_routes=False).parse.outlinks == []
    assert rendered("<p>text", "#/guide", has_routes=False).outcome.location == PAGE


@pytest.mark.parametrize("route", ["#/plans", "#/plans/new"])
def test_a_route_that_shows_the_same_as_its_document_is_a_copy_of_it(route):
    dom = f'<h1>Billing</h1><p>All about <a href="{PAGE}#/plans">plans</a> and their prices.'
    text_digest = rendered(dom).outcome.page.text_digest
    assert rendered(dom, route).outcome.page.text_digest == text_digest
    assert rendered(dom.replace("prices", "terms"), route).outcome.page.text_digest != text_digest


def test_the_canonical_of_the_shell_does_not_merge_its_routes():
    assert rendered(f"<link rel=canonical href={PAGE}><p>text", "#/guide").parse.canonical == ""


def test_a_held_request_is_known_by_its_cause_and_stays_so_in_the_archive():
    report = rendered("<p>text", note="any words at all", cause=Reason.ACTS)
    assert report.outcome.cause is Reason.ACTS
    assert warc.read_record(report.record)[1].rendering.cause is Reason.ACTS


@pytest.mark.parametrize(
    ("partial_data", "cause"),
    [
        pytest.param(None, Reason.OTHER, id="nothing-failed"),
        pytest.param(
            [rb'{"title": "Caf\u00e9\nd\u00e9j\u00e0 ouvert"}'], Reason.OTHER, id="it-shows-its-data"
        ),
        pytest.param([b'{"theme": "dark"}'], Reason.NOT_RENDERED, id="other-data"),
        pytest.param([], Reason.NOT_RENDERED, id="no-data"),
    ],
)
def test_a_short_text_may_be_an_error_unless_it_is_in_the_data(partial_data, cause):
    assert rendered("<p>Café déjà ouvert", partial_data=partial_data).outcome.cause is cause


@pytest.mark.parametrize(("kind", "is_shell"), [("module", True), ("application/ld+json", False)])
def test_only_a_program_makes_a_bare_page_a_shell(kind, is_shell):
    report = PROCESSOR.process(task_for(f'<p>Lamp</p><script type="{kind}">{{}}</script>'))
    assert report.outcome.page.is_shell is is_shell
