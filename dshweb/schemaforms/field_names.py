"""What a field's name says: how to show it, and whether it holds a secret."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ACRONYMS = frozenset({"api", "url", "uri", "id", "http", "https", "tls", "ssl", "ssh", "dns", "ip", "json", "cpu"})
_SECRET_END = re.compile(
    r"(password|passwd|passphrase|secret|token|credential|apikey|accesskey|secretkey|privatekey)s?$"
    r"|(^| )(pass|pwd|auth|authorization|bearer|cookie|jwt|dsn|pat|connection string)$"
    r"|(^| )(api|access|secret|private|auth|license|licence|signing|encryption|client|app|master|admin|ssh|account"
    r"|subscription|service|session|consumer|shared|deploy|write|webhook|hmac) keys?$"
)
# Any service's name can stand before "key", so such a name counts as a secret unless it is one of these.
_ORDINARY_KEY = re.compile(
    r"(^| )(public|pub|publishable|site|host|sort|sorting|order|group|grouping|by|cache|restore|primary|foreign|unique"
    r"|partition|shard|range|hash|row|column|index|lookup|search|filter|match|join|merge|dedup|dedupe|idempotency"
    r"|routing|object|map|dict|record|item|entry|field|property|attribute|tag|label|name|id|title|text|message|value"
    r"|data|metadata|meta|config|setting|settings|option|context|state|storage|json|yaml|path|file|parent|child|root"
    r"|source|target|input|output|result|response|query|param|header|env|type|time|timestamp|date|level|error|event"
    r"|translation|locale|language|project|issue|plan|job|task|repo|space|resource|topology|concurrency|lock|flag"
    r"|feature|hot|shortcut|modifier|leader|prefix|trigger|toggle|submit|cancel|escape|enter|tab|arrow|ctrl|alt|shift"
    r"|ignore|include|exclude|allow|deny|extra|optional|duplicate|unknown|max|min|num|[a-z]+(?<!shar)(?<!crypt)ed"
    r"|check|init|plugin|send) keys?$"
)
_NEUTRAL_END = re.compile(r"(?<=key) base$| (value|pem|hex)s?$")
_METADATA = re.compile(
    r"(^| )(name|id|label|title|description|note|type|kind|mode|format|scope|provider|strategy|url|uri|endpoint|path"
    r"|file|dir|directory|env|ref|header|prefix|region|user|username|owner|issuer|audience|at|expiry|ttl|version)s?$"
)
_ADDRESS = re.compile(r"(name|url|uri|host|endpoint)$|(^| )(id|label|title|key|address|server|domain|user|email)$")


@lru_cache(4096)
def label_for(name: str) -> str:
    """A label for a field: `maxOutputTokens` becomes "Max output tokens"."""
    words = [word if word[:2].isupper() else word.lower() for word in _WORD.findall(name)]
    text = " ".join(word.upper() if word.lower() in _ACRONYMS else word for word in words)
    return text[:1].upper() + text[1:] or name or '""'


@lru_cache(4096)
def _as_words(name: str) -> str:
    return " ".join(word for word in _WORD.findall(name) if not word.isdigit()).lower()


def _stem(name: str) -> str:
    """The name's words without an ending that adds nothing: `apiKeyValue` becomes "api key"."""
    return _NEUTRAL_END.sub("", _as_words(name))


@lru_cache(4096)
def sounds_secret(name: str) -> bool:
    """Whether it ends like a secret's name: `apiKey` and `BOT_TOKEN` do, `apiKeyEnv` and `tokenLimit` do not."""
    stem = _stem(name)
    some_key = stem.endswith((" key", " keys")) and not _ORDINARY_KEY.search(stem)
    return bool(some_key or _SECRET_END.search(stem) or re.fullmatch(r"[A-Z0-9_]+_KEYS?(_?\d+)?", name))


def secret_name_in(pattern: str) -> str:
    """The secret-sounding name that a regular expression such as `^.*_TOKEN$` spells out, or ""."""
    plain = re.sub(r"\[[^\]]*[-_]\]\??", "_", pattern)
    plain = re.sub(r"\\.|\[[^\]]*\]|\.", "X", plain)
    spelled = re.split(r"[|$]", re.sub(r"[^\w|$-]", "", plain))
    return next(filter(sounds_secret, spelled + re.findall(r"[\w-]+", pattern)), "")


def is_plural(name: str) -> bool:
    """Whether this name means several secrets, as `apiKeys` does. `credentials` does not: it may hold a region."""
    return _stem(name).endswith(("keys", "secrets", "tokens", "passwords"))


def shares_secret(field: str, *, under_plural: bool) -> bool:
    """Whether a declared field under a secret-sounding name holds the secret itself, and not a fact about it."""
    words = _as_words(field)
    if under_plural:
        return not (_METADATA.search(words) or _ORDINARY_KEY.search(words))
    return words in ("key", "keys", "value", "values")


def is_count(name: str) -> bool:
    """Whether a number under this secret-sounding name is a quantity, as in `maxTokens`."""
    return _stem(name).endswith(("token", "s")) and not _stem(name).endswith("pass")


def is_issued(name: str) -> bool:
    """Whether it names a key or a token, which can be trimmed. A password may begin or end with a space."""
    return _stem(name).removesuffix("s").endswith(("key", "token", "bearer", "jwt", "pat", "authorization"))


def is_identifier(name: str) -> bool:
    return _as_words(name) in ("id", "uuid", "name", "slug", "alias")


def is_address(name: str) -> bool:
    """Whether a field of this name says where, or as whom, the secret beside it is used."""
    return bool(_ADDRESS.search(_as_words(name)))
