"""Logging to stderr. Crawled text cannot forge a line or steer the terminal."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime

# C0 and C1 controls, line separators and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))
_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def printable(text: str, keep: str = "") -> str:
    """`text` with each control character, except those in `keep`, spelt as an escape."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def printable_json(data: bytes) -> bytes:
    """The same JSON, with the control characters that it allows raw spelt as escapes."""
    if data.isascii():
        return data.replace(b"\x7f", b"\\u007f")
    if not _UNSAFE.search(data.translate(None, _PRINTABLE_ASCII).decode()):  # That leaves little to search.
        return data
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._journal = "JOURNAL_STREAM" in os.environ and not sys.stderr.isatty()
        self.as_json = False

    def format(self, record: logging.LogRecord) -> str:
        text = self._json(record) if self.as_json else self._text(record)
        if self._journal:  # journald adds the time itself, and reads the priority from this prefix.
            return f"<{_SYSLOG_PRIORITY.get(record.levelno, 2)}>{text}"
        if self.as_json:
            return text
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower()}: {text}"

    def _text(self, record: logging.LogRecord) -> str:
        text = printable(record.getMessage())
        if record.exc_info:
            text += "\n" + printable(self.formatException(record.exc_info), keep="\n")
        return text

    def _json(self, record: logging.LogRecord) -> str:
        """In ASCII, so every control character is an escape."""
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up for each line, because the progress display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            return  # Losing the log must not stop the crawl.


def start_logging(level: str, format: str = "text") -> None:
    handler = _Stderr()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    adjust_logging(level, format)


def adjust_logging(level: str, format: str) -> None:
    """Adds no handler, so a program that has set up its own keeps them."""
    logging.getLogger("crawlerd").setLevel(level.upper())
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.as_json = format == "json"
