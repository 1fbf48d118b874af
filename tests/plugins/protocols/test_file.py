"""Local files."""

from tests.support.web import redirect


async def test_files_are_confined_and_out_of_the_webs_reach(crawler, site, tmp_path):
    root = tmp_path / "root"
    (root / "sub").mkdir(parents=True)
    (root / "sub" / "a b#.txt").write_text("local words")
    (root / ".unlisted.txt").write_text("secret")
    (tmp_path / "secret.txt").write_text("secret")
    (root / "link.txt").symlink_to(tmp_path / "secret.txt")
    (root / "page.html").write_text('<a href="../secret.txt">x</a><a href="..%2Fsecret.txt">x</a>')
    unlisted = (root / ".unlisted.txt").as_uri()
    site.robots(f"Sitemap: {unlisted}")
    site.add("/hop", redirect(unlisted))
    crawler.settings |= {"fetch.protocols": ["http", "file"], "fetch.file_roots": [str(root)]}
    await crawler.crawl(
        root.as_uri(), site.add_page("/", links=[unlisted, "/hop"], head=f'<base href="{site.url()}">')
    )
    assert crawler.found("local") == [(root / "sub" / "a b#.txt").as_uri()]
    assert crawler.found("secret -link") == []
    assert unlisted not in crawler.records()
    assert "fetch.file_roots" in crawler.record((root / "link.txt").as_uri()).reason
    await crawler.recrawl()
    assert crawler.record(crawler.found("local")[0]).http_status == 304


async def test_a_large_file_is_read_whole(crawler, tmp_path):
    file = tmp_path / "root" / "large.txt"
    file.parent.mkdir()
    file.write_text("filler " * 200_000 + "finale")
    crawler.settings |= {"fetch.protocols": ["file"], "fetch.file_roots": [str(file.parent)]}
    await crawler.crawl(file.as_uri())
    assert crawler.found("finale") == [file.as_uri()]
