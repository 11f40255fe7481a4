"""What a search, a fetch and a usage check give, in the same shape for every vendor."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from providers.replies import Json

_TRACKING = re.compile(r"(utm_[^=]*|fbclid|gclid|dclid|gbraid|wbraid|msclkid|yclid|igshid|mc_cid|mc_eid)(=|$)", re.I)
_BLANK_OR_CONTROL = re.compile(r"[\x00-\x20\x7f\\]")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass
class Source:
    url: str
    title: str = ""
    snippet: str = ""
    published_at: str = ""

    def as_json(self) -> Json:
        fields = {"url": self.url, "title": self.title, "snippet": self.snippet, "publishedAt": self.published_at}
        return {name: value for name, value in fields.items() if value}


@dataclass
class SearchResults:
    sources: list[Source]
    truncated: bool
    content: str = ""
    shortened_query: str = ""  # what was searched for, if the query was too long and was cut

    def as_json(self) -> Json:
        answer = {"content": self.content} if self.content else {}
        if self.shortened_query:
            answer["shortenedQuery"] = self.shortened_query
        return {"sources": [source.as_json() for source in self.sources], **answer, "truncated": self.truncated}


@dataclass
class FetchedPage:
    url: str
    content: str
    title: str = ""

    def as_json(self) -> Json:
        return {"url": self.url, "content": self.content} | ({"title": self.title} if self.title else {})


@dataclass(frozen=True, slots=True)
class UsageReport:
    """What a vendor answers to a usage check. None means that it did not say, and never "unlimited"."""

    key_used: float | None = None
    key_limit: float | None = None
    account_used: float | None = None
    account_limit: float | None = None
    balances: Mapping[str, float] = field(default_factory=dict)  # by currency
    account_id: str = ""


def page_identity(url: str) -> tuple[str, ...] | None:
    """A value that is equal for two URLs of the same page. None unless the URL is HTTP(S), without credentials."""
    try:
        scheme, host, path, query, _fragment = urlsplit(url)
    except ValueError:
        return None
    if scheme not in _DEFAULT_PORTS or not host or "@" in host or _BLANK_OR_CONTROL.search(host):
        return None
    parameters = [pair for pair in query.split("&") if pair and not _TRACKING.match(pair)]
    return scheme, host.lower().removesuffix(_DEFAULT_PORTS[scheme]), path or "/", *parameters


def collect_results(candidates: Iterable[Source], limit: int | None, content: str = "") -> SearchResults:
    """Keep the first source for each safe address, and at most `limit` of them."""
    unique: dict[tuple[str, ...], Source] = {}
    for source in candidates:
        if page := page_identity(source.url):
            unique.setdefault(page, source)
    sources = list(unique.values())
    return SearchResults(sources[:limit], limit is not None and len(sources) > limit, content)
