import json


async def test_freegen_goes_first_and_does_not_widen_the_scope(crawler, web):
    site, outside = web.site(), web.site()
    await crawler.crawl(site.add_page("/", links=["/a", "/b"]), max_pages=1)
    crawler.cli("freegen", site.url(), outside.add_page("/", "foreign", ["/more"]))
    await crawler.crawl()
    assert site.paths() == ["/", "/", "/a", "/b"]
    await crawler.recrawl()
    assert outside.paths() == ["/"]
    assert crawler.found("foreign") == [outside.url()]


def test_inject_reports_bad_lines_and_a_closed_pipe_is_no_error(crawler):
    lines = ["http://a.test/", "what is this", "ftp://b.test/", *(f"http://a.test/{n}" for n in range(5000))]
    result = crawler.cli("inject", "-", "--json", input="\n".join(lines))
    assert json.loads(result.stdout) == {"added": 5001, "updated": 0, "known": 0, "repeated": 0, "bad": 2}
    assert [line.split(" ")[0] for line in result.stderr.splitlines()] == ["-:2:", "-:3:"]
    assert len(crawler.json("readdb")) == 5001
    reader = crawler.start("readdb", "--json")
    reader.stdout.readline()
    assert crawler.json("status")[0]["urls"] == 5001  # A slow reader does not hold the lock.
    reader.stdout.close()
    assert reader.wait(30) == 0
    assert reader.stderr.read() == ""
