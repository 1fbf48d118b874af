"""nginx's access log: the server's account of a crawl, which no crawler can flatter."""

import time
from dataclasses import dataclass
from pathlib import Path

LOG_FORMAT = r"$server_addr\t$request_uri\t$status\t$sent_http_content_type"


@dataclass(frozen=True, slots=True)
class Request:
    address: str
    path: str  # As sent, with any query.
    status: int
    content_type: str

    @property
    def is_page(self) -> bool:
        return self.status == 200 and self.content_type.startswith("text/html")


class AccessLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def take(self) -> list[Request]:
        """The requests that ended since the last call."""
        time.sleep(0.05)  # nginx logs a request just after it has answered it.
        with self._path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        return [_request(line) for line in whole.decode().splitlines()]


def _request(line: str) -> Request:
    address, path, status, content_type = line.split("\t")
    return Request(address, path, int(status), content_type)
