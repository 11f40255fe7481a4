"""A stand-in for TinyFish, with its search and fetch hosts on one port."""

from typing import Any

from providers.simulation import Routes, SimulatedRequest, SimulatedResponse, Simulator, made_up_pages, made_up_text


def error(status: int, code: str, message: str, details: Any = None, **headers: str) -> SimulatedResponse:
    return SimulatedResponse(status, {"error": {"code": code, "message": message, "details": details}}, headers)


class TinyFishSimulator(Simulator):
    key_prefix = "sk-tinyfish-"
    allowance = 12_000

    def routes(self) -> Routes:
        return {
            ("GET", "/"): self.search,
            ("GET", "/v1/search"): self.search,
            ("POST", "/v1/fetch"): self.fetch,
            ("GET", "/usage"): self.usage,
        }

    def rate_limit_error(self) -> SimulatedResponse:
        return error(429, "RATE_LIMIT_EXCEEDED", "Too many requests.")

    def search(self, request: SimulatedRequest) -> SimulatedResponse:
        query = request.query.get("query", "")
        if not query or request.query.get("domain_type", "web") not in ("web", "news", "research_paper"):
            return error(400, "INVALID_INPUT", "Invalid query or domain_type.")
        results = [
            {"position": position, "site_name": "example.org", "title": title, "snippet": excerpt, "url": url}
            for position, (url, title, excerpt) in enumerate(made_up_pages(query, 10), 1)
        ]
        return self._bill(request, 1, {"query": query, "results": results, "total_results": 10, "page": 0})

    def fetch(self, request: SimulatedRequest) -> SimulatedResponse:
        pages = {url: made_up_text(url) for url in request.body.get("urls") or []}
        if not 1 <= len(pages) <= 10:
            return error(400, "INVALID_INPUT", "Give between 1 and 10 URLs.")
        results = [
            {"url": url, "final_url": url, "title": "Simulated page", "text": text, "format": "markdown"}
            for url, text in pages.items()
            if text
        ]
        errors = [{"url": url, "error": "page_not_found", "status": 404} for url, text in pages.items() if not text]
        return self._bill(request, 0, {"results": results, "errors": errors})

    def usage(self, request: SimulatedRequest) -> SimulatedResponse:
        if request.key not in self.keys:
            return error(401, "INVALID_API_KEY", "The API key is not valid.")
        account = self.reported(request.key).account
        history = {"items": [{"query": "an earlier query"}], "total": account.used, "limit": 1, "page": 1}
        return SimulatedResponse(200, history, {"X-TF-User-ID": account.id})

    def _bill(self, request: SimulatedRequest, searches: int, answer: dict[str, Any]) -> SimulatedResponse:
        key = self.keys.get(request.key)
        if key is None:
            return error(401, "INVALID_API_KEY" if request.key else "MISSING_API_KEY", "The API key is not valid.")
        if not key.can_pay(searches):
            return error(429, "RATE_LIMIT_EXCEEDED", "Free allowance used.", {"reason": "free_allowance_exhausted"})
        key.pay(searches)
        self.answered += 1
        return SimulatedResponse(200, answer, {"X-TF-User-ID": key.account.id})


SIMULATOR = TinyFishSimulator
