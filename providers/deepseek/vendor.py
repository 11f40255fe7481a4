"""DeepSeek's own search: a model call with one tool, paid in tokens from a prepaid balance.

The request is always built here from the query. Relaying a caller's would hand them a general model key.
"""

import re
from datetime import datetime

from providers.contract import (
    MIB,
    USUAL_VERDICTS,
    Meter,
    Operation,
    RequestLimits,
    Vendor,
    VendorConfig,
    VendorFailure,
    VendorRequest,
    Verdict,
)
from providers.replies import Json, MalformedReplyError, Reply, dig, error_text, objects, required_number, text
from providers.results import SearchResults, Source, UsageReport, collect_results
from providers.secret import Secret

_PROMPT = "Perform a web search for the query: "
_SEARCH_BLOCK = "web_search_tool_result"
_SEARCH_ERROR = "web_search_tool_result_error"
_BALANCE_PATH = "/user/balance"
_CURRENCY = re.compile("[A-Z]{3}")
_LIMITS = RequestLimits(seconds=55, reply_bytes=MIB)  # a model is slower than an index, and DSH waits a minute


class DeepSeek(Vendor):
    id = "deepseek"
    name = "DeepSeek"
    default_base = "https://api.deepseek.com/anthropic/v1"
    key_prefix = "sk-"
    key_variables = ("DEEPSEEK_API_KEY",)
    keys_page = "https://platform.deepseek.com"
    meter = Meter("balance")  # a search is paid for in tokens, so it has no list price
    usual_seconds = 15

    def headers(self, key: Secret | None) -> dict[str, str]:
        return {"x-api-key": key.reveal(), "Authorization": f"Bearer {key.reveal()}"} if key else {}

    def search(self, config: VendorConfig, query: str, limit: int | None) -> VendorRequest[SearchResults]:
        body = {
            "model": config["model"],
            "max_tokens": config["maxTokens"],
            "thinking": {"type": "disabled"},  # it would be paid for, and its words are dropped
            "messages": [{"role": "user", "content": [{"type": "text", "text": _PROMPT + query}]}],
            "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": config["maxUses"]}],
        }
        return VendorRequest(
            Operation.SEARCH,
            "POST",
            self.url_for(config, "/messages"),
            lambda reply: collect_results(_sources(objects(dig(reply.json, "content"))), limit),
            body=body,
            headers={"anthropic-version": config["apiVersion"].strip()},
            custom_limits=_LIMITS,
        )

    def usage(self, config: VendorConfig, now: datetime) -> VendorRequest[UsageReport]:
        url = self.url_for(config, _BALANCE_PATH, default_url=f"https://api.deepseek.com{_BALANCE_PATH}")
        return VendorRequest(Operation.USAGE, "GET", url, _read_usage, credits=0)

    def classify_reply(self, operation: Operation, reply: Reply) -> VendorFailure | None:
        if reply.is_success and operation is Operation.SEARCH:
            return _search_failure(objects(dig(reply.json, "content")))
        verdict = USUAL_VERDICTS.get(reply.status)
        is_own_error = text(dig(reply.json, "error", "message"))
        return VendorFailure.from_reply(verdict, reply) if verdict and is_own_error else None


def _search_items(blocks: list[Json]) -> list[Json]:
    """The results and errors of all the model's searches. An error may come by itself, and not in a list."""
    searches = [block.get("content") for block in blocks if block.get("type") == _SEARCH_BLOCK]
    return [item for search in searches for item in objects([search] if isinstance(search, dict) else search)]


def _search_failure(blocks: list[Json]) -> VendorFailure | None:
    if not any(block.get("type") == _SEARCH_BLOCK for block in blocks):
        return VendorFailure(Verdict.NOT_SEARCHED, "Its model answered without searching.")
    items = _search_items(blocks)
    if not items or any(item.get("type") != _SEARCH_ERROR for item in items):
        return None
    codes = [text(item.get("error_code"))[:64] for item in items]
    verdict = Verdict.RATE_LIMIT if "too_many_requests" in codes else Verdict.NOT_SEARCHED
    return VendorFailure(verdict, f"Its search failed with {error_text(codes)}.")


def _sources(blocks: list[Json]) -> list[Source]:
    """Only the sources are kept. The model's own prose would make this a way to chat on the team's key."""
    excerpts: dict[str, str] = {}
    for block in blocks:
        for citation in objects(block.get("citations") or []):
            excerpts.setdefault(text(citation.get("url")), text(citation.get("cited_text")))
    return [_source(item, excerpts) for item in _search_items(blocks) if item.get("type") != _SEARCH_ERROR]


def _source(item: Json, excerpts: dict[str, str]) -> Source:
    url = text(item.get("url"))
    snippet = text(item.get("snippet")) or excerpts.get(url, "")
    return Source(url, text(item.get("title")), snippet, text(item.get("page_age")))


def _read_usage(reply: Reply) -> UsageReport:
    """An account can list a balance in several currencies, empty ones among them."""
    listed = objects(dig(reply.json, "balance_infos"))
    try:
        balances = {text(info.get("currency")): float(text(info.get("total_balance"))) for info in listed}
    except ValueError:
        raise MalformedReplyError from None
    if not balances or not all(map(_CURRENCY.fullmatch, balances)):
        raise MalformedReplyError
    return UsageReport(balances={currency: required_number(amount) for currency, amount in balances.items()})


VENDOR = DeepSeek()
