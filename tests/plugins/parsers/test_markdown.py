import json

from tests.support.parsing import markdown
from tests.support.web import Reply


def test_plain_text_is_escaped():
    assert markdown("# A\n\n    <b> [x](y)\n===", "text/plain") == "\\# A\n\n\\<b> \\[x\\](y)\n\\==="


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
