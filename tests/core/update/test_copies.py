"""Which pages are the same page."""

import pytest

from crawlerd.plugins.urls.bans import Ban
from tests.support.parsing import zipped
from tests.support.web import Reply

ARTICLE = "<p>" + "The lighthouse stands on a rock, and its lamp turns through the night. " * 20 + "</p>"
SHORT = "<p>A photo from our trip.</p>"

# What sets the pages of a site apart, beside a text that they share. Each page has its own number for {n}.
OWN = {
    "picture-and-caption": "<figure><img src=/p/{n}.jpg><figcaption>View {n}</figcaption></figure>",
    "picture": "<img src=/p/{n}.jpg>",
    "linked-picture": "<div class=gallery><a href=/><img src=/p/{n}.jpg></a></div>",
    "query": "<img src='/picture.php?id={n}'>",
    "srcset": "<picture><source srcset='/a.jpg 1x, /p/{n}.jpg 2x'><img src=/a.jpg></picture>",
    "data-src": "<img src=/blank.gif data-src=/p/{n}.jpg>",
    "another-late-loader": "<img src=/blank.gif data-original=/p/{n}.jpg>",
    "noscript": "<noscript><img src=/p/{n}.jpg></noscript>",
    "data-url": "<img src='data:image/gif;base64," + "A" * 400 + "{n}'>",
    "background": "<div style='background: url(/p/{n}.jpg)'></div>",
    "style-rule": "<style>.hero {{ background: url(/p/{n}.jpg) }}</style>",
    "drawing": "<svg><circle r={n} /></svg>",
    "video": "<video src=/v/{n}.mp4></video>",
    "sound": "<audio><source src=/a/{n}.ogg></audio>",
    "iframe": "<iframe src=/embed/{n}></iframe>",
    "caption": "<figure><figcaption>View {n}</figcaption></figure>",
    "aside": "<aside>Room {n}</aside>",
    "footer": "<footer>Call 555-010{n}</footer>",
    "comment": "<div class=comments><p>I counted {n} gulls.</p></div>",
    "short-line": "<p>Size {n}</p>",
    "label-and-link": "<p>By <a href=/authors/{n}>Author {n}</a></p>",
}


def crawl(sim, bodies, **settings):
    sim.pages = {url: Reply(f"<title>Photos</title>{body}") for url, body in bodies.items()}
    sim.open(**settings).inject(*sim.pages)
    sim.visit(*sim.pages)
    sim.settle()


@pytest.mark.parametrize("names_canonical", [False, True])
@pytest.mark.parametrize("shared", [SHORT, ARTICLE], ids=["short", "long"])
def test_a_page_with_anything_of_its_own_stays(sim, shared, names_canonical):
    bodies = {}
    for name, own in OWN.items():
        head = f"<link rel=canonical href=/{name}/all>" if names_canonical else ""
        bodies[f"http://a.test/{name}/all"] = f"{head}<h1>{name}</h1>{shared}"
        for n in (1, 2):
            bodies[f"http://a.test/{name}/{n}"] = f"{head}<h1>{name}</h1>{own.format(n=n)}{shared}"
    crawl(sim, bodies)
    assert set(bodies) - set(sim.docs) == set()


@pytest.mark.parametrize("mode", ["exact", "near"])
def test_a_gallery_keeps_all_its_pages_and_a_purge_erases_one(sim, mode):
    page = OWN["picture-and-caption"]
    crawl(sim, {f"http://a.test/{n}": ARTICLE + page.format(n=n) for n in range(300)}, dedup__mode=mode)
    assert len(sim.docs) == 300
    assert sim.reads.covered(Ban("url", "http://a.test/7")).duplicates == []


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(SHORT + "<img src=photo.jpg>", id="a-picture-in-each-folder"),
        pytest.param("<ul><li><a href=a>Ann {n}</a><li><a href=b>Bob {n}</a></ul>", id="only-links"),
        pytest.param("<h1>Index</h1><a href=a>Ann {n}</a><footer>Our shop</footer>", id="listing"),
        pytest.param("<h1>Index</h1><nav><a href=a>Ann {n}</a></nav>", id="listing-in-nav"),
        pytest.param("<img src=/same.jpg>", id="no-text"),
    ],
)
def test_pages_with_little_text_stay(sim, body):
    crawl(sim, {f"http://a.test/{n}/": body.format(n=n) for n in range(3)})
    assert len(sim.docs) == 3


def test_documents_that_differ_only_in_a_picture_stay(sim):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    text = f'<w:document xmlns:w="{namespace}"><w:body><w:p><w:r><w:t>Floor plan</w:t></w:r></w:p></w:body></w:document>'
    bodies = [zipped({"word/document.xml": text, "word/media/1.png": picture}) for picture in "ab"]
    for name, body in zip(("a", "b", "bb"), [*bodies, bodies[1]], strict=True):
        sim.pages[f"http://a.test/{name}"] = Reply(body, content_type="application/octet-stream")
    sim.open().inject(*sim.pages)
    sim.crawl()
    assert set(sim.docs) == {"http://a.test/a", "http://a.test/b"}


@pytest.mark.parametrize(
    "bodies",
    [
        pytest.param(
            dict.fromkeys(
                ["a.test/d/", "a.test/d/index.html", "a.test/d/?from=x", "www.a.test/d/"],
                SHORT + "<img src=photo.jpg><svg><use href=#icon /></svg>",
            ),
            id="one-folder",
        ),
        pytest.param(
            {"a.test/p": SHORT + "<img src=i/a.png>", "a.test/d/p": SHORT + "<img src=../i/a.png>"},
            id="one-picture-by-two-ways",
        ),
        pytest.param(
            dict.fromkeys(["a.test/v2/p", "a.test/latest/p"], ARTICLE + "<img src=/figure.png>"),
            id="article-in-two-folders",
        ),
        pytest.param(
            {
                "a.test/p": f"<nav><a href=/1>One</a></nav>{SHORT}<footer>Our shop</footer>",
                "a.test/pp": f"<nav><a href=/2>Two</a> | <a href=/3>Three</a></nav>{SHORT}<footer>Our shop</footer>",
            },
            id="other-links-in-the-menu",
        ),
        pytest.param(
            {
                "a.test/p": f"<header><img src=/logo.png>Our shop</header>{ARTICLE}",
                "a.test/p?print": f"<link rel=canonical href=/p>{ARTICLE}",
            },
            id="print-version-with-a-canonical",
        ),
    ],
)
def test_true_copies_are_searchable_once(sim, bodies):
    crawl(sim, {f"http://{url}": body for url, body in bodies.items()})
    first, *others = sim.pages
    assert list(sim.docs) == [first]
    assert sorted(sim.reads.covered(Ban("url", first)).duplicates) == sorted(others)
