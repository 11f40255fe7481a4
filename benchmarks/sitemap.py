"""Finds the product's pages and polls by following links, so that a new one is measured and checked unasked."""

from collections.abc import Callable, Iterable, Mapping
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from django.urls import Resolver404, get_resolver, resolve

from dshweb.core.views.access import RULES


class Address(NamedTuple):
    name: str  # the URL's
    path: str
    poll: bool = False

    @property
    def headers(self) -> dict[str, str]:
        return {"HX-Request": "true"} if self.poll else {}


class Tags(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.found: list[dict[str, str]] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found.append({name: value or "" for name, value in attrs} | {"tag": tag})


def page_routes() -> dict[str, str]:
    """Each page's route, such as "/pools/<name>/", by the name of its URL. Domains include theirs without a prefix."""
    patterns = [each for entry in get_resolver().url_patterns for each in getattr(entry, "url_patterns", [entry])]
    return {each.name: f"/{each.pattern}" for each in patterns if getattr(each, "name", None) in RULES}


def crawl(get: Callable[[str], Any], seeds: Iterable[str] = ()) -> list[Address]:
    """Each seed, and one address for every other kind of page that `get` can open, with their polls."""
    seeds = list(seeds)
    plain = [route for route in page_routes().values() if "<" not in route]
    waiting, seen, found = [*seeds, *plain], set(), []
    for path in waiting:
        name = _name(path)
        if name is None or path in seen or (name in seen and path not in seeds):
            continue
        seen |= {name, path}
        answer = get(path)
        assert answer.status_code < 500, path
        if answer.status_code == 200 and answer.headers["Content-Type"].startswith("text/html"):
            tags = Tags(answer.content.decode()).found
            found.append(Address(name, path))
            found += [_poll(tag, tags) for tag in tags if "data-poll" in tag]
            links = [urljoin(path, tag["href"]) for tag in tags if tag["tag"] == "a" and "href" in tag]
            waiting += [link.partition("#")[0] for link in links if link.startswith("/")]
    return found


def _name(path: str) -> str | None:
    try:
        name = resolve(urlsplit(path).path).view_name
    except Resolver404:
        return None
    return name if name in RULES and "GET" in RULES[name].methods else None


def _poll(tag: Mapping[str, str], tags: list[dict[str, str]]) -> Address:
    included = {each["name"]: each["value"] for each in tags if f"#{each.get('id')}" == tag.get("hx-include")}
    path = tag["hx-get"] + (f"?{urlencode(included)}" if included else "")
    return Address(resolve(urlsplit(path).path).view_name, path, poll=True)
