"""A stand-in for DeepSeek's search and balance calls. Amounts are in hundredths of `currency`."""

from providers.simulation import Routes, SimulatedRequest, SimulatedResponse, Simulator, made_up_pages


def error(status: int, message: str, **headers: str) -> SimulatedResponse:
    body = {"error": {"message": message, "type": "error", "code": "invalid_request_error"}}
    return SimulatedResponse(status, body, headers)


class DeepSeekSimulator(Simulator):
    key_prefix = "sk-"
    allowance = 5000
    currency = "CNY"
    search_error = ""  # while set, its search tool fails with this code, inside a 200

    def routes(self) -> Routes:
        return {("POST", "/messages"): self.messages, ("GET", "/user/balance"): self.balance}

    def rate_limit_error(self) -> SimulatedResponse:
        return error(429, "Rate limit reached")

    def messages(self, request: SimulatedRequest) -> SimulatedResponse:
        key = self.keys.get(request.key)
        if key is None:
            return error(401, "Authentication Fails, Your api key is invalid")
        if not key.can_pay(1):
            return error(402, "Insufficient Balance")
        if "anthropic-version" not in request.headers:
            return error(400, "The anthropic-version header is missing")
        key.pay(1)
        if self.search_error:
            failure = {"type": "web_search_tool_result_error", "error_code": self.search_error}
            return SimulatedResponse(200, {"content": [{"type": "web_search_tool_result", "content": [failure]}]})
        self.answered += 1
        pages = made_up_pages(request.body["messages"][0]["content"][0]["text"].partition(": ")[2], 5)
        results = [
            {"type": "web_search_result", "url": url, "title": title, "page_age": None} for url, title, _ in pages
        ]
        citations = [{"url": url, "cited_text": excerpt} for url, _, excerpt in pages]
        prose = {"type": "text", "text": "The model's own words.", "citations": citations}
        return SimulatedResponse(200, {"content": [{"type": "web_search_tool_result", "content": results}, prose]})

    def balance(self, request: SimulatedRequest) -> SimulatedResponse:
        if request.key not in self.keys:
            return error(401, "Authentication Fails, Your api key is invalid")
        account = self.reported(request.key).account
        left = (account.limit - account.used) / 100
        amounts = {"USD": 0.0} | {self.currency: left}  # an empty entry can come before the funded one
        balances = [{"currency": currency, "total_balance": f"{amount:.2f}"} for currency, amount in amounts.items()]
        return SimulatedResponse(200, {"is_available": left > 0, "balance_infos": balances})


SIMULATOR = DeepSeekSimulator
