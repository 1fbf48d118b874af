import msgspec

from crawlerd.model.records import Parse
from tests.support.semantic import need_model

MODEL = need_model()

from crawlerd.search.semantic.vectors import WaitingPage  # noqa: E402
from crawlerd.search.semantic.worker import embed_page  # noqa: E402


def embedded(sections, old_passages):
    markdown = "\n\n".join(f"## {heading}\n\n{text}" for heading, text in sections.items())
    source = msgspec.json.encode(Parse(title="Title", markdown=markdown))
    return dict(embed_page(MODEL, WaitingPage("url", source, old_passages)))


def test_an_edit_embeds_only_the_section_that_it_changed():
    sections = {f"Part {number}": f"Sentence {number} says little." for number in range(10)}
    marked = {digest: each._replace(vector=b"old") for digest, each in embedded(sections, {}).items()}
    second = embedded(sections | {"Part 3": "Now it says a good deal more. " * 10}, marked)
    assert [each.vector != b"old" for each in second.values()] == [number == 3 for number in range(10)]
