import json

import pytest

from tests.support.parsing import markdown
from tests.support.web import Reply


def test_plain_text_is_escaped():
    assert markdown("# A\n\n    <b> [x](y)\n===", "text/plain") == "\\# A\n\n\\<b> \\[x\\](y)\n\\==="


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\ntitle: T\n---\nA\n===\n\n* [b](c)", "# A\n\n- [b](http://a.test/dir/c)"),
        (
            "<script>x()</script>\n\na <b onclick=x()>b</b> <img src=/i onerror=x()>",
            "a **b** ![](http://a.test/i)",
        ),
        *[
            (f"{start}<{name}> tag\n\n## B\n\nc", f"{start}\\<{name}> tag\n\n## B\n\nc")
            for name in ("script", "title", "textarea", "filename")
            for start in ("Add a ", "")
        ],
        ("<div>Add a <script> tag</div>\n\n## B", "Add a \\<script> tag\n\n## B"),
        ("Put <style> and </style> in <table>", "Put \\<style> and \\</style> in \\<table>"),
        ("<kbd>a</kbd><br>b<sup>2</sup>", "`a`  \nb²"),
        ("a[^1] [b]\n\n[^1]: word\n\n[b]: /b", "a\\[^1\\] [b](http://a.test/b)\n\n\\[^1\\]: word"),
        ("[a](javascript:x) <a href=javascript:x>b</a>", "\\[a\\](javascript:x) b"),
        (
            "```html\n<b>\n```\n\n| a | b |\n|-|-|\n| ~~c~~ | d |",
            "```html\n<b>\n```\n\n| a | b |\n| --- | --- |\n| ~~c~~ | d |",
        ),
        ("$$a_1 \\\\ \\{b_*\\}$$ and $c_*, d_*$", "$$a_1 \\\\ \\{b_*\\}$$ and $c_*, d_*$"),
    ],
)
def test_a_markdown_page_keeps_its_meaning_without_raw_html(source, expected):
    assert markdown(source, "text/markdown") == expected


PARSER = """
import crawlerd

class Plugin(crawlerd.Plugin):
    content_types = ("application/pdf",)

    def parse(self, content):
        return crawlerd.Parse(text="*" + content.body[5:].decode())

    def markdown(self, content):
        if b"raise" in content.body:
            raise ValueError
        return "# Fine"
"""


def test_a_plugins_method_gives_the_markdown_or_else_the_text_does(crawler, site):
    crawler.install_plugin("parsers", "own", PARSER)
    crawler.settings["parse.parsers"] = ["own"]
    crawler.cli("crawl", *(site.add(f"/{name}", Reply(f"%PDF-{name}")) for name in ("raise", "well")))
    rows = map(json.loads, crawler.cli("export", "--markdown").stdout.splitlines())
    assert [row["markdown"] for row in rows] == ["\\*raise", "# Fine"]
