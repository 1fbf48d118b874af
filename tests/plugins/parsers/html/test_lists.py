import pytest

from tests.support.parsing import parse

PROSE = "Quinces ripen late in the autumn, and they keep for many weeks in a cool and airy room. "
EXCERPT = f'<article><header><h2><a href="/1">How does a quince ripen in a room?</a></h2></header><p>{PROSE * 6}</article>'


def each(entry, count=5):
    return "".join(entry.format(n=n, prose=PROSE) for n in range(count))


@pytest.mark.parametrize(
    ("body", "is_list"),
    [
        pytest.param(
            each('<article><h2><a href="/{n}">Post {n}</a></h2><p>{prose}</article>'), True, id="archive"
        ),
        pytest.param(
            f'<article><h2><a href="/1">Post</a></h2><p>{PROSE * 30}</article>', True, id="archive-of-one"
        ),
        pytest.param(each('<li>2024-01-0{n}: <a href="/{n}">Post {n}</a>'), True, id="dated"),
        pytest.param(each('<dt><a href="/{n}">Part {n}</a><dd>{prose}'), True, id="contents"),
        pytest.param(
            each('<dt id="f{n}"><a href="/types">Object</a> *f{n}()<dd>{prose}'), False, id="definitions"
        ),
        pytest.param(
            "<table><tr><th>Name<th>Size" + each('<tr><td><a href="f{n}">file {n}</a><td>9K'),
            True,
            id="table",
        ),
        pytest.param("<pre>" + each('<a href="f{n}">file {n}</a> 9K\n'), True, id="lines"),
        pytest.param(
            f"<p>{PROSE * 20}<h2>See</h2>" + each('<li><a href="/{n}">Post {n}</a>', 300),
            False,
            id="references",
        ),
        pytest.param(
            each('<div><h2><a href="//b.test/{n}">Shop {n}</a></h2><p>{prose}</div>'), False, id="best-shops"
        ),
        pytest.param(
            f'<article><h2><a href="/dir/page">Post</a></h2><p>{PROSE}</article>', False, id="own-link"
        ),
        pytest.param(
            "<table>" + each('<tr><th>Owner<td><a href="/u{n}">Somebody</a>') + "</table><p>Broken",
            False,
            id="ticket",
        ),
        pytest.param(
            each('<article><h4><a href="/u{n}">ann</a></h4><p>{prose}</article>'), False, id="thread"
        ),
        pytest.param(
            f"<form><table><tr><th>By<td><select>{'<option>Owner' * 99}</select></table></form>"
            + each('<li><a href="/{n}">Bug {n}</a>'),
            True,
            id="results-below-filters",
        ),
        pytest.param(each(EXCERPT, 1), True, id="title-in-header"),
        pytest.param(each(EXCERPT), True, id="titles-in-headers"),
    ],
)
def test_which_pages_are_lists(body, is_list):
    assert parse(f"<main><h1>Title</h1>{body}").is_list is is_list
