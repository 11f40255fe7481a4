"""Finding a vendor's keys in text as people really have it: lists, .env files, YAML, JSON, spreadsheets, chat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from providers import secret, vendors
from providers.contract import Vendor
from providers.secret import Secret, key_prefix_pattern, normalize_pasted

MAX_KEYS = 5000
MAX_LINES = 50_000
MAX_CHARACTERS = 1_000_000
MAX_CHARACTERS_FOR_ONE_KEY = 4096
SHORTEST_USUAL_KEY = 16  # characters; every vendor's keys have more

# The start of a line that sets something, in a shell, YAML or JSON: `export NAME=`, `- name:` or `"name":`.
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+|set\s+|\$env:|-\s+)?["']?([A-Za-z_]\w{0,80})["']?\s*[=:](?!//)""", re.A)
_GENERIC_NAMES = re.compile(r"(api_?)?keys?|x_api_key|authorization", re.I)  # settings that may hold any vendor's key
# Markdown's `**bold**` or `_italics_` around a key, or around `label: key`. The second group is what is inside.
_EMPHASIS = re.compile(r"(?<![\w*-])([*_]{1,3})((?:[a-zA-Z ]{1,20}: )?(?:[\w-]|<__>)+?)\1(?![\w*-])", re.A)
_COMMENT = re.compile(r"(?<!\S)(?://|#(?=[\s#-]|\w+[A-Z]|api_key|[^#=]*=))")  # but not "#infra" or "key #2"
_SYMBOLS = r"\u2190-\u2bff\u3000-\u9fff\ufe0f\U0001f000-\U0001faff"  # arrows, ticks, Chinese and emoji
_SEPARATORS = re.compile(  # symbols, spaces and punctuation, HTML tags, a written-out "\n", or a list's "1."
    rf"[{_SYMBOLS}]+|" r"""[\s,;|:=?&"'`“”‘’\[\]{}()]+|</?[a-z]{1,6}/?>|<br />|\\[nrt]|^\d{1,3}\."""
)
_LONE_WORD = re.compile(r"""[^\s"'`,;=]+=*""")  # it may end in base64's padding
_MASKED = re.compile(r"\*\*|\.\.\.|••")
_PLACEHOLDER = re.compile(r"(?<![a-z\d])(your(\b|_|api|key)|api[_-]key|(change|replace)[_-]?me|x{3,}$)", re.I)
_PREFIXED_KEY = re.compile(r"(?:[\w-]|<__>){1,512}", re.A)  # one vendor's keys have "<__>" in them
_OTHER_KEY = re.compile(r"(?!//)[\w.~+/<>-]{1,512}", re.A)  # a key with no known prefix, but not the rest of a URL


@dataclass(frozen=True)
class PastedItem:
    line: int
    status: Literal["new", "duplicate", "unusable"]
    secret: Secret | None = None
    note: str = ""  # why it is unusable


def parse(text: str, vendor: Vendor) -> list[PastedItem]:
    """Everything in `text` that is or was meant to be a key. This can be slow, so do not hold the write lock."""
    if len(text) > MAX_CHARACTERS or len(text.splitlines()) > MAX_LINES:
        raise too_many_keys_error()
    text = _EMPHASIS.sub(r"\2", normalize_pasted(text))
    # Beside keys in the vendor's usual form, anything else is far more likely a label or another service's secret.
    needs_prefix = _has_key_of(vendor, text)
    seen, items = set(), []
    for number, line in enumerate(text.splitlines(), 1):
        for word, problem in _parse_line(line, vendor, needs_prefix):
            if problem:
                items.append(PastedItem(number, "unusable", note=problem))
            else:
                items.append(PastedItem(number, "duplicate" if word in seen else "new", Secret(word)))
                seen.add(word)
            if len(seen) > MAX_KEYS or len(items) > 2 * MAX_KEYS:
                raise too_many_keys_error()
    return items


def too_many_keys_error() -> InvalidInputError:
    problem = _("That is too much for one pool, which holds up to %(most)s keys.") % {"most": f"{MAX_KEYS:,}"}
    return InvalidInputError(problem, field="text")


def keys_in_variable(text: str) -> tuple[Secret, ...]:
    """The keys in one of a vendor's own environment variables, where every word is meant as one."""
    return tuple(key for key in dict.fromkeys(map(Secret, _split_words(normalize_pasted(text)))) if key.fits_header)


def parse_one_key(text: str, vendor: Vendor, *, field: str, for_relay: bool = False) -> Secret:
    """The key in a box that is meant for one. A lone word there is taken as typed, however little it looks like a key.

    `for_relay` is for a custom base URL. A relay issues keys of its own, which may look like any other service's.
    """
    problem = _("Paste exactly one key.")
    if len(text) > MAX_CHARACTERS_FOR_ONE_KEY:
        raise InvalidInputError(problem, field=field)
    text = normalize_pasted(text).strip()
    if for_relay:
        needs_parsing = _has_key_of(vendor, text)
    else:
        needs_parsing = bool(key_prefix_pattern().search(text) or _PLACEHOLDER.search(text))
    if _LONE_WORD.fullmatch(text) and Secret(text).fits_header and not (needs_parsing or _MASKED.search(text)):
        return Secret(text)
    items = parse(text, vendor)
    keys = {item.secret.reveal() for item in items if item.secret}
    if len(keys) == 1:
        key = keys.pop()
        # The next word may be the rest of the key, and these boxes have no preview that would show it.
        if not re.search(rf"{re.escape(key)}[ \r\n]+-?\w", text, re.A):
            return Secret(key)
        problem = _("The word after the key may be a part of it. Paste the key by itself, without spaces.")
    elif len(items) == 1:
        problem = items[0].note
    raise InvalidInputError(problem, field=field)


def _parse_line(line: str, vendor: Vendor, needs_prefix: bool) -> Iterator[tuple[str, str]]:
    """Yield each word that looks like a key, with what is wrong with it or "". A problem never quotes the text."""
    line = key_prefix_pattern().sub(r" \1", line)  # a known prefix starts a new word, even in the middle of one
    line, *comment = _COMMENT.split(line, maxsplit=1)
    assignment = _ASSIGNMENT.match(line)
    words = _split_words(line[assignment.end() :] if assignment else line)
    if assignment and words and _names_another_setting(assignment[1], words, vendor):
        yield "", _("A setting that is not for %(vendor)s.") % {"vendor": vendor.name}
    elif keys := [word for word in words if _looks_like_key(word, alone=len(words) == 1)]:
        has_long_key = any(len(key) >= SHORTEST_USUAL_KEY for key in keys)
        for key in keys:
            is_label = has_long_key and len(key) < SHORTEST_USUAL_KEY  # a name that only starts like a key
            yield key, _("This is too short for a key.") if is_label else _key_problem(key, vendor, needs_prefix)
    elif any(map(str.isalnum, "".join(words))):
        yield "", _("No key found on this line.")
    if comment and any(map(_looks_like_key, _split_words(comment[0]))):
        yield "", _("This key is commented out.")


def _split_words(line: str) -> list[str]:
    """The words, stripped of punctuation. A key with no known prefix may be base64 and keeps / and +."""
    words = []
    for word in filter(None, _SEPARATORS.split(line)):
        punctuation = ".!<>*•—\\" + ("/+" if key_prefix_pattern().match(word) else "")
        words.append(word if _MASKED.search(word) else word.strip(punctuation))
    return [word for word in words if word.strip("-")]


def _vendor_by_prefix(word: str) -> Vendor | None:
    start = key_prefix_pattern().match(word)
    return next((vendor for vendor in vendors().values() if start and vendor.key_prefix == start[1]), None)


def _has_key_of(vendor: Vendor, text: str) -> bool:
    return any(_vendor_by_prefix(start[1]) is vendor for start in key_prefix_pattern().finditer(text))


def _names_another_setting(name: str, words: list[str], vendor: Vendor) -> bool:
    if _GENERIC_NAMES.fullmatch(name) or any(own in name.upper() for own in (vendor.id.upper(), *vendor.key_variables)):
        return False
    distinctive = len(vendor.key_prefix) > 3  # many services share the shortest prefixes
    return not (distinctive and any(_vendor_by_prefix(word) is vendor for word in words))


def _looks_like_key(word: str, *, alone: bool = False) -> bool:
    """A word with no known prefix must be long, unless it is `alone` on its line, or names and dates would pass."""
    if key_prefix_pattern().match(word):
        return True
    if len(word) < (8 if alone else SHORTEST_USUAL_KEY) or "@" in word or not any(map(str.isalpha, word)):
        return False
    return any(map(str.isdigit, word)) or (alone and "-" in word)


def _key_problem(word: str, vendor: Vendor, needs_prefix: bool) -> str:
    issuer = _vendor_by_prefix(word)
    # With the prefix "ab-new-", "ab-old-…" may be an older key of this vendor, although "ab-" is another's prefix.
    extends_prefix = issuer and vendor.key_prefix.startswith(issuer.key_prefix)
    may_be_older_form = issuer and extends_prefix and "-" in word.removeprefix(issuer.key_prefix)
    if issuer not in (None, vendor) and not may_be_older_form:
        return _("This looks like a key for %(vendor)s.") % {"vendor": issuer.name}
    if word.startswith(secret.TOKEN_PREFIX):
        return _("This is a dshweb token, not a vendor's key.")
    if _MASKED.search(word):
        return _("This is a masked key. Copy the whole key from the vendor's site.")
    if _PLACEHOLDER.search(word):
        return _("This is a placeholder. Copy your own key from the vendor's site.")
    if not (_PREFIXED_KEY if issuer else _OTHER_KEY).fullmatch(word) or word.removesuffix("dev-") == vendor.key_prefix:
        return _("This is not a whole key, or has characters that no key has.")
    if needs_prefix and issuer is not vendor:
        problem = _("Unlike the others, this does not start with %(prefix)s. If it is a key, paste it by itself.")
        return problem % {"prefix": vendor.key_prefix}
    return ""
