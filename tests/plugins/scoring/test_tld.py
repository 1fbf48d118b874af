def test_tld_boosts_by_the_longest_suffix(sim):
    sim.open(scoring__chain=["tld"], scoring__tld__boosts={".UK": 2, "ac.uk": 5})
    urls = {"http://a.ac.uk/": 5, "http://www.a.co.uk/": 2, "http://a.test/": 1, "http://10.0.0.1/": 1}
    sim.add_graph(dict.fromkeys(urls, ()))
    sim.inject(*urls)
    sim.crawl()
    assert {url: doc["boost"] for url, doc in sim.docs.items()} == urls
