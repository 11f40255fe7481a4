"""A stand-in for You.com, with its search and billing hosts on one port. Amounts are in cents."""

import uuid
from typing import Any

from providers.simulation import Routes, SimulatedRequest, SimulatedResponse, Simulator, made_up_pages, made_up_text


class YouComSimulator(Simulator):
    key_prefix = "ydc-sk-"
    allowance = 10_000

    def routes(self) -> Routes:
        return {
            ("GET", "/v1/search"): self.search,
            ("POST", "/v1/search"): self.search,
            ("POST", "/v1/contents"): self.contents,
            ("GET", "/v1/billing/account_balance"): self.balance,
        }

    def rate_limit_error(self) -> SimulatedResponse:
        return SimulatedResponse(429, {"message": "Too Many Requests"})

    def unknown_path(self) -> SimulatedResponse:
        return SimulatedResponse(403, {"message": "Missing Authentication Token"})

    def search(self, request: SimulatedRequest) -> SimulatedResponse:
        parameters: dict[str, Any] = request.body or request.query
        query = parameters.get("query")
        if not query:
            problem = {"type": "missing", "loc": ["body", "query"], "msg": "Field required"}
            return SimulatedResponse(422, {"detail": [problem]})
        web: list[dict[str, Any]] = [
            {"url": url, "title": title, "description": f"About {query}", "snippets": [excerpt]}
            | {"page_age": "2026-03-02T10:00:00"}
            for url, title, excerpt in made_up_pages(query, int(parameters.get("count") or 10))
        ]
        news = [
            {"url": url, "title": title, "description": excerpt, "page_age": "2026-11-30T08:00:00"}
            for url, title, excerpt in made_up_pages(f"news of {query}", 2)
        ]
        extraction = parameters.get("extraction") or {}
        pages_read = (
            web + news if extraction.get("extraction_mode") == "full_page" or parameters.get("livecrawl") else []
        )
        for result in pages_read:
            result["contents"] = {"markdown": made_up_text(str(result["url"]))}
        live_pages = 0 if extraction.get("extraction_source") == "cache" else len(pages_read)
        metadata = {"search_uuid": str(uuid.uuid4()), "query": query, "latency": 0.4}
        answer = {"results": {"web": web, "news": news}, "metadata": metadata}
        return self._bill(request, 0.5 + 0.1 * live_pages, answer)

    def contents(self, request: SimulatedRequest) -> SimulatedResponse:
        urls = request.body.get("urls") or []
        if not 1 <= len(urls) <= 10:
            return SimulatedResponse(422, {"errors": [{"title": "Give between 1 and 10 URLs."}]})
        pages = [{"url": url, "title": "Simulated page", "markdown": made_up_text(url), "html": None} for url in urls]
        return self._bill(request, 0.1 * len(pages), pages)

    def balance(self, request: SimulatedRequest) -> SimulatedResponse:
        if request.key not in self.keys:
            return SimulatedResponse(401, {"detail": "Invalid or expired API key"})
        account = self.reported(request.key).account
        attributes = {"balance": account.limit - account.used}
        return SimulatedResponse(200, {"data": {"type": "account", "id": account.id, "attributes": attributes}})

    def _bill(self, request: SimulatedRequest, cents: float, answer: Any) -> SimulatedResponse:
        key = self.keys.get(request.key)
        if key is None:
            return SimulatedResponse(403, {"message": "Forbidden"})
        if key.limit is not None and key.used + cents > key.limit:
            return SimulatedResponse(429, {"error": "spend_cap_exceeded"})
        if not key.can_pay(cents):
            body = {"error": "payment_required", "message": "Insufficient credits.", "upgrade_url": ""}
            return SimulatedResponse(402, body)
        key.pay(cents)
        self.answered += 1
        return SimulatedResponse(200, answer)


SIMULATOR = YouComSimulator
