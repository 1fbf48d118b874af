from crawlerd.core.workers.marks import remove_invisible_marks
from crawlerd.model.records import Parse
from tests.support.parsing import parse


def test_a_page_is_stored_clean_with_the_parts_of_its_words():
    found = parse("<title>Rasen&shy;mäher</title><p>Garten&shy;schlauch kaufen")
    assert (found.title, found.text) == ("Rasenmäher", "Gartenschlauch kaufen")
    assert found.word_parts == ["Rasen mäher", "Garten schlauch kaufen"]


def test_every_stored_text_is_cleaned():
    found = Parse(other_text="a\xadb", headings=["c\xadd"], author="e\xadf", description="g\xadh")
    found.fields = {"one": "i\xadj", "many": ["k\xadl"]}
    remove_invisible_marks(found)
    assert (found.other_text, found.headings, found.author, found.description) == ("ab", ["cd"], "ef", "gh")
    assert found.fields == {"one": "ij", "many": ["kl"]}
    assert (found.word_parts, found.other_word_parts) == (["i j", "k l"], ["a b"])
