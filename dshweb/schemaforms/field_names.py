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
# Vendors cannot be listed, so `tavilyKey` is a secret because it is none of these.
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
_WRAPPING = re.compile(r"(?<=key) base$| (value|pem|hex)s?$")
_ABOUT = re.compile(
    r"(^| )(name|id|label|title|description|note|type|kind|mode|format|scope|provider|strategy|url|uri|endpoint|path"
    r"|file|dir|directory|env|ref|header|prefix|region|user|username|owner|issuer|audience|at|expiry|ttl|version)s?$"
)
_ADDRESS = re.compile(r"(name|url|uri|host|endpoint)$|(^| )(id|label|title|key|address|server|domain|user|email)$")


def _words(name: str) -> list[str]:
    return _WORD.findall(name)


@lru_cache(4096)
def readable(name: str) -> str:
    """`maxOutputTokens` reads "Max output tokens"."""
    words = [w.upper() if w.lower() in _ACRONYMS else w if w[:2].isupper() else w.lower() for w in _words(name)]
    text = " ".join(words)
    return text[:1].upper() + text[1:] or name or '""'


@lru_cache(4096)
def _spoken(name: str) -> str:
    return " ".join(word for word in _words(name) if not word.isdigit()).lower()


def _stem(name: str) -> str:
    """`apiKeyValue` is an API key."""
    return _WRAPPING.sub("", _spoken(name))


@lru_cache(4096)
def sounds_secret(name: str) -> bool:
    """Judged by how it ends: `apiKey` and `GITHUB_TOKEN` do, `apiKeyEnv` and `tokenLimit` do not."""
    stem = _stem(name)
    some_key = stem.endswith((" key", " keys")) and not _ORDINARY_KEY.search(stem)
    return bool(some_key or _SECRET_END.search(stem) or re.fullmatch(r"[A-Z0-9_]+_KEYS?(_?\d+)?", name))


def secret_in(pattern: str) -> str:
    """A secret-sounding name that a pattern spells out, or ""."""
    plain = re.sub(r"\[[^\]]*[-_]\]\??", "_", pattern)
    plain = re.sub(r"\\.|\[[^\]]*\]|\.", "X", plain)
    spelled = re.split(r"[|$]", re.sub(r"[^\w|$-]", "", plain))
    return next(filter(sounds_secret, spelled + re.findall(r"[\w-]+", pattern)), "")


def holds_several(name: str) -> bool:
    """Whether each field under this secret-sounding name is a secret. One under `credentials` may be a region."""
    return _stem(name).endswith(("keys", "secrets", "tokens", "passwords"))


def inherits(field: str, *, among_several: bool) -> bool:
    """Whether a declared field under a secret-sounding name is the secret, not something said about it."""
    spoken = _spoken(field)
    if among_several:
        return not (_ABOUT.search(spoken) or _ORDINARY_KEY.search(spoken))
    return spoken in ("key", "keys", "value", "values")


def is_count(name: str) -> bool:
    """Whether a number under this secret-sounding name is a quantity, as in `maxTokens`."""
    return _stem(name).endswith(("token", "s")) and not _stem(name).endswith("pass")


def is_token(name: str) -> bool:
    """Whether the secret under this name is one that a service issues. A password may begin or end with a space."""
    return _stem(name).removesuffix("s").endswith(("key", "token", "bearer", "jwt", "pat", "authorization"))


def is_identifier(name: str) -> bool:
    return _spoken(name) in ("id", "uuid", "name", "slug", "alias")


def is_address(name: str) -> bool:
    """Whether it says where, or as whom, the secret beside it is used."""
    return bool(_ADDRESS.search(_spoken(name)))
