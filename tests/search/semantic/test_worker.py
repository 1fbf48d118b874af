from tests.support.semantic import need_model

MODEL = need_model()

from crawlerd.search.semantic.vectors import Embedding, PageText, WaitingPage  # noqa: E402
from crawlerd.search.semantic.worker import embed_page  # noqa: E402


def test_an_edit_embeds_only_the_passage_that_it_changed():
    text = "".join(f"Sentence {number} says little.\n" for number in range(80))
    first = embed_page(MODEL, WaitingPage(PageText("url", "Title", text + "Seen on Monday."), b"", {}))
    marked = {digest: Embedding(0, b"old") for digest in first}
    second = embed_page(MODEL, WaitingPage(PageText("url", "Title", text + "Seen on Friday."), b"", marked))
    assert [each.vector == b"old" for each in second.values()] == [True, False]
