import pytest

from tests.support.web import Reply

TEXT = "<h1>Item</h1>" + "<p>Quinces ripen late in the autumn, and they keep for many weeks.</p>" * 20


@pytest.mark.parametrize(
    ("page", "are_copies"),
    [
        ('<main>{text}<p><a href="http://files.test/{n}.zip">Download</a></main>', False),
        ('<main>{text}</main><aside><a href="mailto:ann{n}@a.test">Write to us</a></aside>', False),
        ('<main>{text}<input readonly value="key{n}"></main>', False),
        ('<main>{text}<img src="photo.jpg"></main>', False),
        ("<main>{text}<div class=comment>Reply {n}</div></main>", False),
        ('<main>{text}<input type="hidden" value="{n}"></main>', True),
        ('<nav><a href="http://b.test/{n}">Part</a></nav><main>{text}</main>', True),
    ],
)
@pytest.mark.parametrize("head", ["", "<link rel=canonical href=/1/>"])
def test_copies_may_differ_only_in_their_menus(sim, head, page, are_copies):
    urls = [f"http://a.test/{n}/" for n in (1, 2)]
    sim.open()
    for n, url in enumerate(urls):
        sim.pages[url] = Reply(head + page.format(text=TEXT, n=n))
    sim.inject(*urls)
    sim.crawl()
    assert any(sim.datum(url).duplicate_of for url in urls) is are_copies
