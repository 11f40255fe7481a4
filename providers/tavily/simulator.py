"""A stand-in for Tavily."""

import time
import uuid
from collections import defaultdict
from math import ceil
from typing import Any

from providers.simulation import (
    Routes,
    SimulatedAccount,
    SimulatedKey,
    SimulatedRequest,
    SimulatedResponse,
    Simulator,
    made_up_pages,
    made_up_text,
)


def error(status: int, message: str, **headers: str) -> SimulatedResponse:
    return SimulatedResponse(status, {"detail": {"error": message}}, headers)


class TavilySimulator(Simulator):
    key_prefix = "tvly-dev-"

    def __init__(self) -> None:
        super().__init__()
        self.keyless = SimulatedKey(SimulatedAccount(limit=100))
        self.refused_usage_checks = 0
        self._usage_check_times: defaultdict[str, list[float]] = defaultdict(list)

    def routes(self) -> Routes:
        return {
            ("POST", "/search"): self.search,
            ("POST", "/extract"): self.extract,
            ("POST", "/map"): self.map_or_crawl,
            ("POST", "/crawl"): self.map_or_crawl,
            ("GET", "/usage"): self.usage,
        }

    def rate_limit_error(self) -> SimulatedResponse:
        return error(429, "Too many requests.")

    def search(self, request: SimulatedRequest) -> SimulatedResponse:
        body = request.body
        if not isinstance(body.get("query"), str):
            problem = {"type": "missing", "loc": ["body", "query"], "msg": "Field required", "input": body}
            return SimulatedResponse(422, {"detail": [problem]})
        if len(body["query"]) > 1500:
            return error(400, "Query is too long. Max query length is 1500 characters.")
        depth = body.get("search_depth") or ("advanced" if body.get("auto_parameters") else "basic")
        results = [
            {"url": url, "title": title, "content": excerpt, "score": 0.8, "raw_content": None}
            for url, title, excerpt in made_up_pages(body["query"], body.get("max_results") or 5)
        ]
        answer = {"query": body["query"], "answer": None, "follow_up_questions": None, "images": [], "results": results}
        if body.get("auto_parameters"):
            answer["auto_parameters"] = {"topic": "general", "search_depth": depth}
        return self._bill(request, 2 if depth == "advanced" else 1, answer)

    def extract(self, request: SimulatedRequest) -> SimulatedResponse:
        urls = request.body.get("urls") or []
        pages = {url: made_up_text(url) for url in ([urls] if isinstance(urls, str) else urls)}
        if not 1 <= len(pages) <= 20:
            return error(400, "Give between 1 and 20 URLs.")
        results = [{"url": url, "title": "Simulated page", "raw_content": text} for url, text in pages.items() if text]
        failed = [{"url": url, "error": "Failed to fetch url"} for url, text in pages.items() if not text]
        credits = ceil(len(results) / 5) * (2 if request.body.get("extract_depth") == "advanced" else 1)
        return self._bill(request, credits, {"results": results, "failed_results": failed})

    def map_or_crawl(self, request: SimulatedRequest) -> SimulatedResponse:
        """Map or crawl a site that has twelve pages."""
        site = request.body.get("url", "")
        if not made_up_text(site):
            return error(403, "This URL is not supported.")
        urls = [f"{site.rstrip('/')}/{n}" for n in range(min(12, request.body.get("limit") or 50))]
        credits = ceil(len(urls) / 10) * (2 if request.body.get("instructions") else 1)
        if request.path == "/map":
            return self._bill(request, credits, {"base_url": site, "results": urls})
        results = [{"url": url, "raw_content": made_up_text(url)} for url in urls]
        return self._bill(request, credits + ceil(len(urls) / 5), {"base_url": site, "results": results})

    def usage(self, request: SimulatedRequest) -> SimulatedResponse:
        if request.key not in self.keys:
            return error(401, "Unauthorized: missing or invalid API key.")
        key = self.reported(request.key)
        recent = self._usage_check_times[key.account.id]
        recent[:] = [moment for moment in recent if moment > time.time() - 600]
        if len(recent) >= 10:
            self.refused_usage_checks += 1
            return error(429, "Too many usage requests.", **{"Retry-After": "60"})
        recent.append(time.time())
        plan = {"current_plan": "Researcher", "plan_usage": key.account.used, "plan_limit": key.account.limit}
        account = plan | {"paygo_usage": 0, "paygo_limit": None}
        return SimulatedResponse(200, {"key": {"usage": key.used, "limit": key.limit}, "account": account})

    def _bill(self, request: SimulatedRequest, credits: int, answer: dict[str, Any]) -> SimulatedResponse:
        keyless = not request.key and request.headers.get("x-tavily-access-mode") == "keyless"
        key = self.keyless if keyless and request.path in ("/search", "/extract") else self.keys.get(request.key)
        if key is None:
            return error(401, "Unauthorized: missing or invalid API key.")
        if key.account.disabled:
            return error(402, "Your account is disabled because of an unpaid balance.")
        if keyless and not key.can_pay(credits):
            refusal = {"code": "daily_cap_reached", "message": "Keyless allowance used.", "retry_after_seconds": 900}
            return SimulatedResponse(429, {"error": refusal})
        if not key.can_pay(credits):
            return error(432, "This request exceeds your plan's set usage limit.")
        key.pay(credits)
        self.answered += 1
        usage = {"usage": {"credits": credits}} if request.body.get("include_usage") else {}
        return SimulatedResponse(200, answer | usage | {"response_time": 0.4, "request_id": str(uuid.uuid4())})


SIMULATOR = TavilySimulator
