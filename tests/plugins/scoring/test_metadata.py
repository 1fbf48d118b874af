from tests.support.sim import url_of


def test_metadata_travels_hop_by_hop_and_is_indexed(sim):
    sim.open(
        scoring__chain=["metadata"],
        scoring__metadata__db_keys=["a", "b"],
        scoring__metadata__content_keys=["a", "Content-Language"],
        scoring__metadata__parse_keys=["a", "c", "Content-Language", "metatag.keywords"],
        index__metadata__db_keys=["b"],
    )
    sim.add_page("s", links=["t"], head='<meta name="Keywords" content="k">')
    sim.pages[url_of("s")].headers = {
        "Content-Language": "fr",
        "Last-Modified": "Sun, 06 Nov 1994 08:49:37 GMT",
    }
    sim.inject("s", metadata={"a": "1", "b": "2", "c": "3"})
    sim.crawl()
    assert sim.row("t")["metadata"] == {"a": "1", "Content-Language": "fr", "metatag.keywords": "k"}
    expected = {
        "b": "2",
        "metatag.keywords": "k",
        "type": ["text/html", "text", "html"],
        "date": "1994-11-06T08:49:37Z",
    }
    assert {key: sim.docs[url_of("s")][key] for key in expected} == expected
