"""A made-up vendor with no key, no usage call and no DSH package. It fails inside a 200, and a dead page is a 5xx."""

from providers.contract import NativeEndpoint, Operation, Vendor, VendorFailure, VendorRequest, Verdict
from providers.replies import dig, objects, required, text
from providers.results import FetchedPage, Source, collect_results

_VERDICTS = {
    "BAD_KEY": Verdict.WRONG_KEY,
    "NO_MONEY": Verdict.NO_CREDIT,
    "TOO_FAST": Verdict.RATE_LIMIT,
    "BAD_QUERY": Verdict.BAD_REQUEST,
    "DEAD_PAGE": Verdict.BAD_REQUEST,
    "ENGINES_DOWN": Verdict.OUTAGE,
}


class NoKey(Vendor):
    id = "nokey"
    name = "NoKey"
    default_base = "https://api.nokey.example"

    def search(self, config, query, limit):
        def read(reply):
            hits = objects(dig(reply.json, "results"))
            sources = (Source(text(hit.get("url")), text(hit.get("title")), text(hit.get("snippet"))) for hit in hits)
            return collect_results(sources, limit)

        return VendorRequest(Operation.SEARCH, "POST", self.url_for(config, "/search"), read, body={"query": query})

    def fetch(self, config, url):
        def read(reply):
            return FetchedPage(url, required(dig(reply.json, "text"), str))

        return VendorRequest(Operation.FETCH, "POST", self.url_for(config, "/fetch"), read, body={"url": url})

    def classify_reply(self, operation, reply):
        verdict = _VERDICTS.get(text(dig(reply.json, "code")))
        return VendorFailure.from_reply(verdict, reply) if verdict else None

    def native_endpoints(self):
        return {("POST", "/search"): NativeEndpoint(Operation.SEARCH, self._relay_search)}

    def _relay_search(self, config, query, body):
        def read(reply):
            objects(dig(reply.json, "results"))
            return reply.body

        return VendorRequest(Operation.SEARCH, "POST", self.url_for(config, "/search"), read, body=body)


VENDOR = NoKey()
