"""Secrets that the settings hold, or name by a file or an environment variable. No error repeats a secret."""

import os

from crawlerd.model.errors import UsageError
from crawlerd.settings.file import read_text
from crawlerd.settings.schema import Secret
from crawlerd.settings.secrets import WITHHELD


def reveal(secret: str | Secret, key: str) -> str:
    """The value of the setting `key`. This may read a file. Raises UsageError."""
    if secret == WITHHELD:
        raise UsageError(
            f"{key} is not stored with the crawl; give it again, "
            'or name its place with { file = "PATH" } or { env = "NAME" }'
        )
    if isinstance(secret, str):
        return secret
    if secret.file is not None:
        value = read_text(secret.file, key).strip("\r\n")
        lack = f"{secret.file} is empty"
    else:
        value = os.environ.get(secret.env or "", "")
        lack = f"the environment variable {secret.env} is not set"
    if not value:
        raise UsageError(f"{key}: {lack}")
    return value
