from tests.support.documents import markdown, pptx, relations, shape, slide
from tests.support.parsing import parse


def test_slides_are_in_presentation_order_with_titles_first_and_notes_last():
    body = pptx(
        {
            "z": slide(
                shape("point", "body", '<a:rPr><a:hlinkClick r:id="a"/></a:rPr>') + shape("One", "title")
            ),
            "a": slide(shape("Two", "title") + shape("Company", "ftr")),
            "h": slide(shape("spare")).replace("<p:sld ", '<p:sld show="0" '),
        },
        {
            "ppt/slides/_rels/z.xml.rels": relations(
                n=("notesSlide", "../n.xml"), a=("hyperlink", "http://b.test/")
            ),
            "ppt/n.xml": slide(shape("say this", "body"), "p:notes"),
        },
    )
    found = parse(body, "")
    assert (found.text, found.other_text) == ("One\n\npoint\n\nsay this\n\nTwo", "spare\n\nCompany")
    assert (found.title, found.headings) == ("One", ["One", "Two"])
    assert [(link.url, link.anchor) for link in found.outlinks] == [("http://b.test/", "point")]
    assert markdown(body) == "## One\n\n[point](http://b.test/)\n\n> say this\n\n## Two"
