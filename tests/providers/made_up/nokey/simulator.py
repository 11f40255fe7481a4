"""A stand-in for NoKey."""

from providers.simulation import SimulatedResponse, Simulator, made_up_pages, made_up_text


def error(code, message, status=200, **headers):
    return SimulatedResponse(status, {"code": code, "message": message}, headers)


class NoKeySimulator(Simulator):
    failure_code = ""  # while set, every request fails with this code, inside a 200

    def routes(self):
        return {("POST", "/search"): self.search, ("POST", "/fetch"): self.fetch}

    def search(self, request):
        if not request.body.get("query"):
            return error("BAD_QUERY", "The query is empty.")
        pages = made_up_pages(request.body["query"], 5)
        results = [{"url": url, "title": title, "snippet": excerpt} for url, title, excerpt in pages]
        return self.answer(request, {"results": results})

    def fetch(self, request):
        content = made_up_text(request.body["url"])
        if content is None:
            return error("DEAD_PAGE", "The page could not be loaded.", status=502)
        return self.answer(request, {"text": content})

    def answer(self, request, body):
        if self.failure_code:
            return error(self.failure_code, "It went wrong.")
        self.answered += 1
        return SimulatedResponse(200, {"code": "OK", **body})


SIMULATOR = NoKeySimulator
