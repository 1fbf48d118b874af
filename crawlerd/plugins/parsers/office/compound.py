"""The properties of DOC, XLS and PPT, which are compound files (MS-CFB and MS-OLEPS)."""

import io
from contextlib import suppress

import olefile

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.properties import set_properties

# The numbers of the properties.
_CODE_PAGE = 1
_TITLE = 2
_SUBJECT = 3
_AUTHOR = 4
_COMMENTS = 6
_CREATED = 12
_SAVED = 13


def read_properties(body: bytes, parse: Parse) -> None:
    # olefile raises many kinds of error for damage, which must not cost the text that anydoc has read.
    with suppress(Exception), olefile.OleFileIO(io.BytesIO(body)) as file:
        values = file.getproperties("\x05SummaryInformation", convert_time=True)
        code_page = values.get(_CODE_PAGE, 1252) % 0x10000
        encoding = {1200: "utf-16-le", 10000: "mac-roman"}.get(code_page, f"cp{code_page}")
        texts = {
            number: value.decode(encoding, "replace") if isinstance(value, bytes) else str(value or "")
            for number, value in values.items()
        }
        set_properties(
            parse,
            title=texts.get(_TITLE),
            author=texts.get(_AUTHOR),
            language=None,
            description=texts.get(_COMMENTS) or texts.get(_SUBJECT),
            published=texts.get(_CREATED),
            modified=texts.get(_SAVED),
        )
