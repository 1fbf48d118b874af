from crawlerd.settings.file import from_table


def test_a_site_inherits_its_switches_but_not_its_selectors_or_permissions():
    outer = {"obey_robots_txt": False, "obey_robots_meta": False, "render": "always", "follow_actions": True}
    sites = [
        {"url": "http://a.test/docs/old/", "obey_robots_meta": True},
        {"url": "http://a.test/docs/", "main": "main"},
        {"url": "http://a.test/"} | outer,
        {"url": "http://b.test/"},
    ]
    settings = from_table({"sites": sites})
    assert [
        (settings.obeys_robots_txt(url), settings.obeys_robots_meta(url), settings.render_mode(url))
        for url in ("http://a.test/docs/1", "http://a.test/docs/old/1", "http://b.test/1")
    ] == [(False, False, "always"), (False, True, "always"), (True, True, "auto")]
    innermost = settings.site_for("http://a.test/docs/old/1")
    assert (innermost.main, innermost.follow_actions) == (None, False)
