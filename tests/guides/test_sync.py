import pytest

from tests.support.guides import Guide
from tests.support.web import Reply


@pytest.mark.slow
def test_keep_another_system_in_step(site, tmp_path):
    site.add_page("/", "The manual", links=["/a", "/b"])
    site.add("/a", Reply("<main><h1>Pumps</h1><p>The <b>first</b> edition, für alle.</p></main>"))
    site.add_page("/b", "A page that will go")

    def copies():
        texts = (file.read_text(encoding="utf-8") for file in (tmp_path / "pages").iterdir())
        return {text.split()[1].removeprefix(site.origin): text for text in texts}

    with Guide("sync.md", tmp_path, {"https://docs.example.org": site.origin}) as guide:
        for step in ("Crawl", "Apply the rows", "Send what has changed"):
            guide.run(step)
        assert copies().keys() == {"/", "/a", "/b"}
        assert "# Pumps\n\nThe **first** edition, für alle." in copies()["/a"]
        assert guide.run("From Python").count("put ") == 3

        site.add("/a", Reply("<main><h1>Pumps</h1><p>The second edition.</p></main>"))
        site.add("/b", Reply(status=410))
        guide.run("Look for changes")
        guide.run("Send what has changed")

        assert copies().keys() == {"/", "/a"}
        assert "second edition" in copies()["/a"]
        assert len((tmp_path / "changes.jsonl").read_text().splitlines()) == 2
        changes = sorted(line.split()[:2] for line in guide.run("From Python").splitlines())
        assert changes == [["delete", site.url("/b")], ["put", site.url("/a")]]
