"""The digests by which later stages tell what has changed in a page. No I/O."""

import re
from typing import NamedTuple

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.signatures import content_targets, digest
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.tracking import without_likely_session

_SEPARATORS = re.compile(r"[|/·•»›]")  # A menu has one of these for each link.
# The first alternative is only for speed. It takes a whole run of the ASCII characters that have no meaning here.
_MARKDOWN_TARGET = re.compile(r"\]\((?:[!-'*-\[\]-~]++|\\.|[^\s()]|\([^\s()]*+\))*+\)")


class Digests(NamedTuple):
    main: (
        str  # The title, the main content, the comments and the fields. It is empty if the page has no text.
    )
    text: str  # For duplicates: `main`, its markup and links, the pictures and the other text, or empty.
    export: str  # For `export --since`: `main`, the Markdown, the main content's links and the metadata.
    parse: str  # For the linkdb and the index: everything.


def digests_of(parse: Parse) -> Digests:
    has_text = parse.text or parse.comments
    main = digest(parse.own_title, parse.text, parse.comments, str(parse.fields)) if has_text else ""
    # The Markdown tells which cell holds a value, and what is struck out. Its addresses differ between copies.
    markup = _MARKDOWN_TARGET.sub("]", parse.markdown)
    text = digest(main, markup, _other_words(parse), *parse.pictures, *_local_targets(parse)) if main else ""
    # A modified date alone is no news for `export`: many sites renew that date with each build or request.
    export = digest(
        main,
        parse.title,
        str(parse.fields),
        parse.markdown,
        str(parse.targets),
        f"{parse.noindex} {parse.is_list}",
        str(parse.metadata),
        parse.content_type,
        parse.language,
        parse.description,
        parse.author,
        str(parse.published_at),
        *content_targets(parse),
    )
    whole = digest(
        export,
        text,
        parse.canonical,
        parse.kind,
        f"{parse.nosnippet} {parse.max_snippet_chars} {parse.unavailable_at}",
        str(parse.modified_at),
        parse.other_text,
        *parse.unquotable,
        *parse.unfollowed,
        *parse.headings,
        *parse.word_parts,
        *parse.other_word_parts,
        *parse.assets,
        *parse.guessed_assets,
        *[f"{link.url} {link.anchor} {link.modified_at}" for link in parse.outlinks],
    )
    return Digests(main, text, export, whole)


def _local_targets(parse: Parse) -> list[str]:
    """Where the main content's links lead, in a form that a copy on another host or in another session shares."""
    origin = origin_of(parse.url) if parse.url else ""
    return [without_likely_session(url).removeprefix(origin) for url in content_targets(parse)]


def _other_words(parse: Parse) -> str:
    """The text outside the main content. Its links are menus, unless the page has nothing else to offer."""
    headings = " ".join(parse.headings).split()
    has_only_headings = parse.text.split(None, len(headings)) == headings
    if parse.other_unlinked_text is None or has_only_headings:
        return f"{parse.other_text} {parse.other_unlinked_text}"
    return " ".join(_SEPARATORS.sub(" ", parse.other_unlinked_text).split())
