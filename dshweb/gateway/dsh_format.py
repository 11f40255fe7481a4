"""/gateway/dsh/v1: the two formats of a stock DSH. Its Messages call needs no model here, only a search."""

from dshweb.core.causes import CallError, Cause
from dshweb.gateway.formats import ClientFormat, Endpoint, GatewayRequest
from providers.contract import Operation
from providers.replies import Json, dig

_PROMPT = "Perform a web search for the query: "


async def messages(request: GatewayRequest) -> Json:
    sources = (await request.engine.search(request.errand, _query_in(request.body))).sources
    results = [
        {
            "type": "web_search_result",
            "url": s.url,
            "title": s.title,
            "snippet": s.snippet,
            "page_age": s.published_at or None,
        }
        for s in sources
    ]
    # Some DSH releases take snippets from the citations and others from the results, so both carry them.
    citations = [{"url": source.url, "cited_text": source.snippet} for source in sources if source.snippet]
    content = [
        {"type": "web_search_tool_result", "content": results},
        {"type": "text", "text": "", "citations": citations},
    ]
    return {"type": "message", "role": "assistant", "stop_reason": "end_turn", "content": content}


async def search(request: GatewayRequest) -> Json:
    """`ori_question`, the start of the member's prompt, goes no further than this."""
    sources = (
        await request.engine.search(request.errand, request.body.get("query"), request.body.get("count"))
    ).sources
    return {
        "results": [
            {"url": s.url, "title": s.title, "snippet": s.snippet, "date": s.published_at or None} for s in sources
        ]
    }


async def fetch(request: GatewayRequest) -> Json:
    return (await request.engine.fetch(request.errand, request.body.get("url"))).as_json()


def _query_in(body: Json) -> str:
    turns = body.get("messages")
    content = dig(turns[-1], "content") if isinstance(turns, list) and turns else None
    prompt = dig(content[0], "text") if isinstance(content, list) and content else content
    if not isinstance(prompt, str) or not prompt.startswith(_PROMPT):  # a chat sent here by mistake is not a query
        raise CallError(Cause.BAD_REQUEST, f'This address only searches: the message must start with "{_PROMPT}".')
    return prompt.removeprefix(_PROMPT)


def refusal(status: int, code: str, message: str) -> tuple[int, Json]:
    return status, {"type": "error", "error": {"type": code, "code": code, "message": message}}


_ROUTES = {
    ("POST", "/messages"): Endpoint(messages, Operation.SEARCH),
    ("POST", "/search"): Endpoint(search, Operation.SEARCH),
    ("POST", "/fetch"): Endpoint(fetch, Operation.FETCH),
}
FORMAT = ClientFormat("/dsh/v1", "dsh", _ROUTES, refusal)
