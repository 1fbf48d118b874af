"""The webhooks of the settings, with their secrets read and checked. No error repeats a URL or a secret."""

import base64
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from crawlerd.model.errors import UsageError
from crawlerd.plugins.protocols.secrets import reveal
from crawlerd.settings.schema import Settings, Webhook

_MIN_KEY_BYTES = 16


@dataclass(frozen=True)
class Receiver:
    name: str  # It stands for the URL wherever the webhook is shown.
    pattern: str
    timeout_s: float
    url: str = field(repr=False)
    key: bytes = field(repr=False)

    def digests(self) -> tuple[str, str]:
        """Of the URL and of the secret. Backups have them, so the hash is one that makes guessing slow."""
        url, key = (
            hashlib.scrypt(secret, salt=b"crawlerd webhook", n=4096, r=8, p=1, dklen=6).hex()
            for secret in (self.url.encode(), self.key)
        )
        return url, key


def receivers_of(settings: Settings) -> list[Receiver]:
    """This may read files. Raises UsageError."""
    return [_receiver(f"webhooks[{number}]", webhook) for number, webhook in enumerate(settings.webhooks)]


def _receiver(name: str, webhook: Webhook) -> Receiver:
    url = _checked_url(reveal(webhook.url, f"{name}.url").strip(), name)
    key = _key_in(reveal(webhook.secret, f"{name}.secret").strip(), name)
    return Receiver(name, webhook.pattern, webhook.timeout_s, url, key)


def _checked_url(url: str, name: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise UsageError(
        f"{name}.url: it must be like https://HOST/PATH, with any USER:PASSWORD@ percent-encoded"
    )


def _key_in(secret: str, name: str) -> bytes:
    """The library's own decoder skips what is not Base64, and so would sign with a key that nobody meant."""
    if found := re.fullmatch(r"whsec_([A-Za-z0-9+/]+)={0,2}", secret):
        with suppress(ValueError):
            key = base64.b64decode(found[1] + "==")
            if len(key) >= _MIN_KEY_BYTES:
                return key
    raise UsageError(
        f"{name}.secret: it must be whsec_ and then at least {_MIN_KEY_BYTES} random bytes in Base64; "
        'make one with: echo "whsec_$(openssl rand -base64 32)"'
    )
