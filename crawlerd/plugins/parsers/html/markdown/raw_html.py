"""Markdown with no raw HTML. turbohtml writes a tag wherever it is unsure that Markdown's marks would work."""

import re

from turbohtml import Element, Markdown, Text

from crawlerd.plugins.parsers.html.formulas import FORMULA
from crawlerd.plugins.parsers.html.markdown.prose import QUOTED, formula_markdown, replace_in_texts
from crawlerd.plugins.parsers.html.tags import BLOCKS
from crawlerd.plugins.parsers.markdown import from_text

_OPTIONS = Markdown(
    inline=Markdown.Inline(quote_open="“", quote_close="”"),
    links=Markdown.Links(autolink=False),
    tables=Markdown.Tables(cell_blocks="text"),
    converters={FORMULA: formula_markdown},
)
_ANY_BLOCK = ", ".join(sorted(BLOCKS | {"td", "th"}))
_TAG = re.compile(rf"<(?:em|strong|/[a-z]+|br|!-- ?--)>(?!{QUOTED})")
_QUOTED_END = f">{QUOTED}>"  # It starts and ends as ">" does, so turbohtml treats its neighbours the same.
_NESTED_EMPHASIS = ":is(em, i) :is(em, i), :is(strong, b) :is(strong, b)"
_MARKS = {"em": "*", "strong": "**"}
_RAW_EMPHASIS = re.compile(rf"<(em|strong)>(?![\s{QUOTED}])((?:[^<]|(?!{_TAG.pattern})<)++)(?<!\s)</\1>")
# A mark works at these places whatever it encloses. Elsewhere it must touch a letter or a digit of its text.
_OPENS = re.compile(r"(?<![^\s(\[])|(?<=<em>)|(?<=<strong>)")
_CLOSES = re.compile(r"""$|[\s.,;:!?)\]"'”’—]|</""")


def without_raw_html(root: Element) -> str:
    """A block in which the marks would not work, as in `x*(a)*y`, loses them."""
    markdown = root.to_markdown(_OPTIONS)
    if not _TAG.search(markdown):
        return markdown
    if _mark_quoted_tags(root):
        markdown = root.to_markdown(_OPTIONS)
    if not root.select_one(_NESTED_EMPHASIS):
        markdown = _with_marks(markdown)
    # The second remedy is for the marks of an element around several blocks.
    for remedy in (_mend_blocks, _part_marks):
        if _TAG.search(markdown):
            remedy(root)
            markdown = root.to_markdown(_OPTIONS)
    if _TAG.search(markdown):
        markdown = from_text(root.to_text())
    return markdown.replace(_QUOTED_END, ">")


def _mark_quoted_tags(root: Element) -> bool:
    """Tells the tags that the page's own text quotes from those that turbohtml writes. Returns whether it has any."""
    images = root.select("img[alt*='>']")
    if not images and not _TAG.search(root.text):
        return False
    replace_in_texts(root, ">", _QUOTED_END)
    for image in images:
        image.attrs["alt"] = (image.attr("alt") or "").replace(">", _QUOTED_END)
    return True


def _with_marks(markdown: str) -> str:
    """One "é" in one emphasis makes turbohtml write all emphasis as tags. Marks replace those that stand clear."""
    for _ in _MARKS:  # Each round takes the innermost tags.
        markdown = _RAW_EMPHASIS.sub(_marked, markdown)
    return markdown


def _marked(found: re.Match[str]) -> str:
    tag, text = found.groups()
    before = found.string[found.start() - 1 : found.start()]
    after = found.string[found.end() : found.end() + 1]
    opens = _OPENS.match(found.string, found.start()) or (text[0].isalnum() and before not in "*>")
    closes = _CLOSES.match(found.string, found.end()) or (text[-1].isalnum() and after not in "*<")
    return _MARKS[tag] + text + _MARKS[tag] if opens and closes else found[0]


def _mend_blocks(root: Element) -> None:
    marked = root.select("em, i, strong, b, del, s, strike, code, kbd, samp")
    for block in dict.fromkeys(element.closest(_ANY_BLOCK) or root for element in reversed(marked)):
        for remedy in (_drop_emphasis_of_punctuation, _part_marks):
            if not _TAG.search(block.to_markdown(_OPTIONS)):
                break
            remedy(block)


def _drop_emphasis_of_punctuation(block: Element) -> None:
    for element in block.select("em, i, strong, b"):
        text = element.text.strip()
        if not (text[:1] + text[-1:]).isalnum():
            element.tag = "span"


def _part_marks(block: Element) -> None:
    """Code and deletions mean more than emphasis does, so they get the spaces that their marks need."""
    block.strip_tags("em, i, strong, b, :is(del, s, strike) :is(del, s, strike)")
    for element in block.select(":is(del, s, strike, code, kbd, samp):not(pre *, code *)"):
        is_deletion = element.tag in ("del", "s", "strike")
        if is_deletion or not isinstance(element.previous_sibling, Text):
            element.insert_before(Text(" "))
        if is_deletion:
            element.insert_after(Text(" "))
