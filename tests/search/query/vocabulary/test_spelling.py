import pytest

from crawlerd.operations.table import Complete

PAGES = {
    "stash": "Run git stash pop to get the work back.",
    "commit": "Run git commit to record the work.",
    "heap": "The stack is no heap.",
    "pub": "A pub, with heapsort.",
    "join": "Call os.path.join or os.path.joinpath with the parts.",
    "people": "John set the os path. John has a job with pg. During it, he read a log.",
    "dump": "Run pg_dump nightly.",
    "datetime": "Call datetime.datetime now.",
    "short": "Use git log --oneline.",
    "insta": "The insta alias.",
    "committee": "They comitted a fault.",
}


@pytest.fixture(scope="module")
def pages(shared_library):
    for number in range(11):
        shared_library.add(
            f"common{number}",
            f"A stack of {number}, with git. Then npm install it. One of the ones is gitlike.",
        )
    shared_library.add("publish", "Run npm publish to upload it.", title="npm publish")
    return shared_library.crawl(**PAGES)


@pytest.mark.parametrize(
    ("query", "corrected"),
    [
        pytest.param("git stach", "git stash", id="by-the-word-before"),
        pytest.param("stach pop", "stash pop", id="by-the-word-after"),
        pytest.param("stach", "stack", id="by-frequency-without-a-neighbour"),
        pytest.param("heap stach", "heap stack", id="by-frequency-if-no-page-has-the-pair"),
        pytest.param("git comit now", "git commit now", id="though-a-page-has-a-form-of-the-typo"),
        pytest.param("git stashes", None, id="a-form-is-no-typo"),
        pytest.param("os.path.jo", "os.path.join", id="the-last-part-of-a-name"),
        pytest.param("onel", "oneline", id="one-letter-past-a-common-word"),
        pytest.param("git log --oneli", "git log --oneline", id="though-it-has-the-stem-of-another-word"),
        pytest.param("gitli", "gitlike", id="to-an-ending-that-many-pages-have"),
        pytest.param("heaps", None, id="a-form-does-not-give-way-to-a-rare-ending"),
        pytest.param("os.paht.join", "os.path.join", id="a-corrected-name-that-a-page-has"),
        pytest.param("git.stach", "git stash", id="a-corrected-name-that-pages-write-apart"),
        pytest.param("(pg_nightyl) job", "(pg nightly) job", id="a-corrected-name-that-no-page-has"),
        pytest.param("pg_d", "pg_dump", id="one-letter-of-a-name"),
        pytest.param("npm in", "npm install", id="a-stop-word-that-starts-the-usual-next-word"),
        pytest.param("stack of", None, id="a-stop-word-that-pages-have-there"),
        pytest.param("npm pub", None, id="a-word-that-a-page-has-stays"),
    ],
)
def test_what_is_searched_for(pages, query, corrected):
    assert pages.search(query).corrected == corrected


def test_an_unfinished_word_finds_its_endings_though_a_page_has_it(pages):
    assert pages.found("npm pub")[0] == "publish"
    assert pages.found("insta")[0] == "insta"
    assert pages.search("insta").total == 12
    assert pages.found("insta ") == pages.found("insta", exact=True) == ["insta"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("os.path.jo", ["os.path.join", "os.path.joinpath"]),
        ("use (os.path.joinp", ["use (os.path.joinpath"]),
        ("pg_du", ["pg_dump"]),
        ("pg.du", []),
        ("datetime.da", ["datetime.datetime"]),
        ("zeppelin.jo", []),
        ("zeppelin jo", []),
        ("git sta", ["git stash"]),
    ],
)
def test_completion_offers_only_what_some_page_has(pages, typed, offered):
    assert Complete(typed).run(pages.sim.reads) == offered
