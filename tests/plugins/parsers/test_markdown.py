from tests.support.parsing import markdown


def test_plain_text_is_escaped_and_markdown_is_itself():
    text = "# A\n\n    <b> [x](y)\n==="
    assert markdown(text, "text/plain") == "\\# A\n\n\\<b> \\[x\\](y)\n\\==="
    assert markdown(text, "text/markdown") == text
