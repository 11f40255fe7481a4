"""/gateway/dsh/v1: the two formats of a stock DSH. Its Messages call needs no model here, only a search."""

from dshweb.core.causes import CallError, Cause
from dshweb.gateway.formats import CallEndpoint, ClientFormat, GatewayRequest
from dshweb.search.call_requests import FetchRequest, SearchRequest
from dshweb.search.engine import DSH_SECONDS
from providers.contract import Operation
from providers.replies import Json, dig
from providers.results import FetchedPage, SearchResults

_PROMPT = "Perform a web search for the query: "


def parse_messages(request: GatewayRequest) -> SearchRequest:
    turns = request.body.get("messages")
    content = dig(turns[-1], "content") if isinstance(turns, list) and turns else None
    prompt = dig(content[0], "text") if isinstance(content, list) and content else content
    if not isinstance(prompt, str) or not prompt.startswith(_PROMPT):  # a chat sent here by mistake is not a query
        raise CallError(Cause.BAD_REQUEST, f'This address only searches: the message must start with "{_PROMPT}".')
    return SearchRequest(prompt.removeprefix(_PROMPT))


def render_messages(results: SearchResults) -> Json:
    """Some DSH releases take snippets from the citations and others from the results, so both carry them."""
    items = [
        {
            "type": "web_search_result",
            "url": source.url,
            "title": source.title,
            "snippet": source.snippet,
            "page_age": source.published_at or None,
        }
        for source in results.sources
    ]
    citations = [{"url": source.url, "cited_text": source.snippet} for source in results.sources if source.snippet]
    note = f"The query was too long, and was cut to: {results.shortened_query}" if results.shortened_query else ""
    content = [
        {"type": "web_search_tool_result", "content": items},
        {"type": "text", "text": note, "citations": citations},
    ]
    return {"type": "message", "role": "assistant", "stop_reason": "end_turn", "content": content}


def parse_search(request: GatewayRequest) -> SearchRequest:
    """DSH also sends `ori_question`, the start of the member's prompt, which goes no further than this."""
    return SearchRequest(request.body.get("query", ""), request.body.get("count"))


def render_search(results: SearchResults) -> Json:
    items = [
        {"url": source.url, "title": source.title, "snippet": source.snippet, "date": source.published_at or None}
        for source in results.sources
    ]
    return {"results": items}


def parse_fetch(request: GatewayRequest) -> FetchRequest:
    return FetchRequest(request.body.get("url", ""))


def format_error(status: int, code: str, message: str) -> tuple[int, Json]:
    return status, {"type": "error", "error": {"type": code, "code": code, "message": message}}


FORMAT = ClientFormat(
    prefix="/dsh/v1",
    via="dsh",
    endpoints={
        ("POST", "/messages"): CallEndpoint(Operation.SEARCH, parse_messages, render_messages),
        ("POST", "/search"): CallEndpoint(Operation.SEARCH, parse_search, render_search),
        ("POST", "/fetch"): CallEndpoint(Operation.FETCH, parse_fetch, FetchedPage.as_json),
    },
    format_error=format_error,
    gives_up_after=DSH_SECONDS,
)
