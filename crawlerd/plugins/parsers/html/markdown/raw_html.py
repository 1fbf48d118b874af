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
_MARKED = "em, i, strong, b, del, s, strike, code, kbd, samp"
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
    if has_quoted_tags := _mark_quoted_tags(root):
        markdown = root.to_markdown(_OPTIONS)
    if not root.select_one(_NESTED_EMPHASIS):
        markdown = _with_marks(markdown)
    # The second remedy is for the marks of an element around several blocks.
    for remedy in (_mend_blocks, _part_marks, _flatten_blocks):
        if not _TAG.search(markdown):
            break
        remedy(root)
        markdown = root.to_markdown(_OPTIONS)
    else:
        if _TAG.search(markdown):  # No single block is at fault.
            markdown = from_text(root.to_text())
    if has_quoted_tags:  # The caller may convert this tree again.
        _replace_in_texts_and_images(root, _QUOTED_END, ">")
    return markdown.replace(_QUOTED_END, ">")


def _mark_quoted_tags(root: Element) -> bool:
    """Tells the tags that the page's own text quotes from those that turbohtml writes. Returns whether it has any."""
    if not root.select_one("img[alt*='>']") and not _TAG.search(root.text):
        return False
    _replace_in_texts_and_images(root, ">", _QUOTED_END)
    return True


def _replace_in_texts_and_images(root: Element, old: str, new: str) -> None:
    replace_in_texts(root, old, new)
    for image in root.select("img[alt*='>']"):
        image.attrs["alt"] = (image.attr("alt") or "").replace(old, new)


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
    blocks = {element.closest(_ANY_BLOCK) or root for element in root.select(_MARKED)}
    # A block comes after those within it, so that it does not lose its marks for their faults.
    for block in filter(blocks.__contains__, [*reversed(root.select(_ANY_BLOCK)), root]):
        for remedy in (_drop_code_beside_backticks, _drop_emphasis_of_punctuation, _part_marks):
            if not _TAG.search(block.to_markdown(_OPTIONS)):
                break
            remedy(block)


def _flatten_blocks(root: Element) -> None:
    """A block that still has a tag becomes plain text. The blocks within it and around it stay as they are."""
    for block in [*reversed(root.select(_ANY_BLOCK)), root]:
        if _TAG.search(block.to_markdown(_OPTIONS)):
            for element in block.select(f"{_MARKED}, a, br"):
                if (element.closest(_ANY_BLOCK) or root) == block:
                    element.insert(0, Text(" " if element.tag == "br" else ""))
                    element.tag = "span"


def _drop_code_beside_backticks(block: Element) -> None:
    """The page's own backtick would run into those of the code."""
    for element in block.select(":is(code, kbd, samp):not(pre *)"):
        before = element.previous_sibling
        if isinstance(before, Text) and before.data.endswith("`"):
            element.tag = "span"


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
