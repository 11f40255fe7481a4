"""The type that a secret travels in, and finding one in free text."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import providers

_ESCAPABLE = re.compile(r"[^\w.-]")
_HEADER_SAFE = re.compile(r"[!-~]{1,512}")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16}")
_CASE_OR_DIGIT_CHANGE = re.compile(r"[a-z](?=[A-Z])|[0-9](?=[A-Za-z])")  # common in keys, and rare in words
MIN_MASKED_LENGTH = 8  # a shorter secret would also match inside ordinary words
TOKEN_PREFIX = "dshw_"


@cache
def key_prefix_pattern() -> re.Pattern[str]:
    """Where a vendor's key or a dshweb token begins, with the "-" or "_" that may join it to what is before it.

    The first group is the prefix. One as short as "sk-" also ends ordinary words, so it counts only at a word's start.
    """
    vendor_prefixes = {vendor.key_prefix for vendor in providers.vendors().values() if vendor.key_prefix}
    prefixes = sorted({*vendor_prefixes, TOKEN_PREFIX}, key=len, reverse=True)
    patterns = [("" if len(prefix) > 3 else "(?<![A-Za-z0-9])") + re.escape(prefix) for prefix in prefixes]
    return re.compile(f"[-_]?({'|'.join(patterns)})")


def normalize_pasted(text: str) -> str:
    """Undo what chat programs and input methods do: full-width forms and invisible characters.

    Each character is normalised by itself, since the time to normalise a run of combining marks grows with its square.
    """
    plain = {}
    for character in set(text):
        if unicodedata.category(character) == "Cf":
            plain[character] = ""
        elif (normal := unicodedata.normalize("NFKC", character)).isascii():
            plain[character] = normal
    return text.translate(str.maketrans(plain))


def _any_spelling(character: str) -> str:
    """A pattern for one character as it is, or escaped for JSON or a URL."""
    if not _ESCAPABLE.match(character):
        return re.escape(character)
    return rf"(?:\\?{re.escape(character)}|(?i:(?:\\u00|%){ord(character):02x}))"


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """Prints as its mask, so that a log line or a traceback cannot give it away."""

    _value: str

    def reveal(self) -> str:
        return self._value

    @property
    def mask(self) -> str:
        """The vendor's prefix and the last four characters, which are left out if they would give too much away."""
        # Only a known prefix is safe to show: a passphrase has hyphens too.
        match = re.match(f"{key_prefix_pattern().pattern}(?:dev-|prod-)?", self._value)
        prefix = match.group() if match else ""
        rest = self._value.removeprefix(prefix)
        return f"{prefix}…{rest[-4:] if len(rest) >= 8 else ''}"

    @property
    def fits_header(self) -> bool:
        return _HEADER_SAFE.fullmatch(self._value) is not None

    def redact(self, body: bytes) -> bytes:
        """Blank out this secret wherever a reply echoes it. A very short one would match ordinary words."""
        if len(self._value) < 6:
            return body
        if not _ESCAPABLE.search(self._value):
            return body.replace(self._value.encode(), b"[key]")
        return re.sub("".join(map(_any_spelling, self._value)).encode(), b"[key]", body)

    def __repr__(self) -> str:
        return self.mask


def mask_secrets(text: str, known: Iterable[Secret] = ()) -> str:
    """`text` with a mask in place of each `known` secret, and of whatever is unmistakably a key or a token."""
    masked = plain = normalize_pasted(text)
    for secret in known:
        if len(secret.reveal()) >= MIN_MASKED_LENGTH and secret.reveal() in masked:
            masked = masked.replace(secret.reveal(), secret.mask)
    masked = re.sub(f"{key_prefix_pattern().pattern}((?:[A-Za-z0-9_-]|<__>)+)", _mask_if_random, masked)
    return text if masked == plain else masked


def _mask_if_random(match: re.Match[str]) -> str:
    """A prefix alone does not make a key: "tvly-prod" is an ordinary label."""
    prefix, body = match.groups()
    if _LONG_RUN.search(body) or (len(body) >= 20 and len(_CASE_OR_DIGIT_CHANGE.findall(body)) >= 3):
        return match[0].removesuffix(prefix + body) + Secret(prefix + body).mask
    return match[0]
