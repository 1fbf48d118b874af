"""TLS contexts, and what is needed to complete a chain of certificates. Nothing here uses the network."""

import base64
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from crawlerd.model.errors import UsageError

_MAX_CERTIFICATES = 8  # In one download.
# In DER: the identifier of caIssuers (RFC 5280, section 4.2.2.1), and then the tag and the length of a URI.
_CA_ISSUERS = re.compile(rb"\x06\x08\x2b\x06\x01\x05\x05\x07\x30\x02\x86\x81?(.)", re.S)
# In DER: a sequence with its length, which starts with another sequence, and that with a version.
_CERTIFICATE_START = re.compile(rb"\x30\x82(..)\x30(?:\x81.|\x82..)\xa0\x03\x02\x01", re.S)
_PEM_BODY = re.compile(rb"-----BEGIN [A-Z0-9 ]+-----([^-]*)")


class Intermediates(NamedTuple):
    """Downloaded certificates, and a context that may use them as links in a chain."""

    certificates: tuple[bytes, ...]
    context: ssl.SSLContext


def verifying_context(setting: str, ca_file: str | None) -> ssl.SSLContext:
    """Trusts the system's authorities, and those of the file that `setting` names."""
    context = ssl.create_default_context()
    # Python 3.13 sets this flag, which refuses a CA without a key usage. Browsers and older Pythons do not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise UsageError(f"{setting}: cannot load {ca_file}: {error.strerror}") from None
    return context


def issuer_address(certificates: Iterable[bytes]) -> str:
    """The first http URL at which these certificates say that their issuer's lies, or ""."""
    for certificate in certificates:
        for found in _CA_ISSUERS.finditer(certificate):
            address = certificate[found.end() : found.end() + ord(found[1])].decode("latin-1")
            if address.lower().startswith("http://"):
                return address
    return ""


def with_intermediates(ca_file: str | None, known: tuple[bytes, ...], download: bytes) -> Intermediates:
    """`download` is DER, PEM or PKCS #7. Raises ValueError if it has no intermediate certificate.

    Python can only add a certificate to the trusted store. But without the flag for partial chains, OpenSSL
    ends a chain only at a certificate that is its own issuer, and no such one is added. So trust does not grow.
    """
    found = tuple(filter(_is_intermediate, islice(_certificates_in(download), _MAX_CERTIFICATES)))
    if not found:
        raise ValueError("it holds no intermediate certificate")
    context = verifying_context("fetch.ca_file", ca_file)
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    for certificate in known + found:
        context.load_verify_locations(cadata=certificate)
    return Intermediates(known + found, context)


def _certificates_in(download: bytes) -> Iterator[bytes]:
    """The pieces that look like certificates. OpenSSL judges whether they are."""
    blocks = [base64.b64decode(body) for body in _PEM_BODY.findall(download)]
    for block in blocks or [download]:
        for found in _CERTIFICATE_START.finditer(block):
            yield block[found.start() : found.end(1) + int.from_bytes(found[1])]


def _is_intermediate(certificate: bytes) -> bool:
    """Whether OpenSSL reads this as exactly one CA, whose issuer it cannot take for that CA itself."""
    scratch = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(ssl.SSLError, ValueError):
        scratch.load_verify_locations(cadata=certificate)
        if scratch.get_ca_certs(binary_form=True) == [certificate]:
            (fields,) = scratch.get_ca_certs()
            return _letters(fields["subject"]) != _letters(fields["issuer"])
    return False


def _letters(name: Any) -> list[list[str]]:
    """OpenSSL compares names without regard to case, spaces or the order within a part. This is no stricter."""
    return [sorted("".join(value.casefold().split()) for _, value in part) for part in name if part]
