"""The chunked transfer coding (RFC 9112, section 7.1), with the loose line ends that browsers accept. No I/O."""

import re

_SIZE = re.compile(rb"\s*+(?:0x)?([0-9a-f]{1,16})\s*+(?:;|\Z)", re.I)


class Chunks:
    """Joins the chunks of one body, from pieces that may be cut anywhere."""

    def __init__(self) -> None:
        self.has_all_data = False  # The last chunk has come, though trailers may follow.
        self.is_done = False
        self.has_stray_bytes = False  # More came after the end.
        self.bytes_since_data = 0
        self._data_bytes_left = 0  # Of the present chunk.
        self._is_after_data = False
        self._line = bytearray()

    def feed(self, piece: bytes) -> bytes:
        """The body's bytes within this piece. Raises ValueError."""
        found = []
        at = 0
        while at < len(piece) and not self.is_done:
            if self._data_bytes_left:
                data = piece[at : at + self._data_bytes_left]
                found.append(data)
                at += len(data)
                self._data_bytes_left -= len(data)
                self.bytes_since_data = 0
                continue
            end = piece.find(b"\n", at) + 1 or len(piece)
            self._line += piece[at:end]
            self.bytes_since_data += end - at
            at = end
            if self._line.endswith(b"\n"):
                self._end_line()
        self.has_stray_bytes = at < len(piece)
        return b"".join(found)

    def _end_line(self) -> None:
        line = self._line
        if self.has_all_data:
            self.is_done = line.isspace()
        elif self._is_after_data:
            if not line.isspace():
                raise ValueError("a chunk is longer than it says")
            self._is_after_data = False
        elif size := _SIZE.match(line):
            self._data_bytes_left = int(size[1], 16)
            self.has_all_data = not self._data_bytes_left
            self._is_after_data = True
        else:
            raise ValueError("a chunk has no size")
        self._line = bytearray()
