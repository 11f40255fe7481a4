"""The credits that each Tavily request costs. An option that is not known to be cheap is priced as expensive."""

from math import ceil

from providers.replies import BadRequestError, Json, Reply, dig, number

_ONE_CREDIT_DEPTHS = ("basic", "fast", "ultra-fast")


def search(body: Json, chosen_depth: str | None = None) -> int:
    """With `auto_parameters` and no depth, Tavily chooses one; until it says which, assume the worst."""
    depth = body.get("search_depth") or (chosen_depth if body.get("auto_parameters") else "basic")
    return 1 if depth in _ONE_CREDIT_DEPTHS else 2


def extract(body: Json, pages: int) -> int:
    return ceil(pages / 5) * (1 if body.get("extract_depth") in (None, "basic") else 2)


def site_map(body: Json, pages: int) -> int:
    return ceil(pages / 10) * (2 if body.get("instructions") else 1)


def crawl(body: Json, pages: int) -> int:
    return site_map(body, pages) + extract(body, pages)


def page_limit(body: Json) -> int:
    limit = 50 if body.get("limit") is None else number(body["limit"])
    if limit is None or not 1 <= limit <= 100_000:
        raise BadRequestError("limit must be a number from 1 to 100,000.")
    return ceil(limit)


def reported(reply: Reply, otherwise: int) -> int:
    credits = number(dig(reply.json, "usage", "credits"))
    return ceil(credits) if credits is not None and 0 <= credits <= 1_000_000 else otherwise
