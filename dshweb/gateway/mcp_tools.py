"""/gateway/mcp: the same calls as MCP tools. It keeps no sessions, so any worker can answer any request."""

from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any, NoReturn

import orjson
from django.db import Error as DatabaseError
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from dshweb.core import asgi_io
from dshweb.core.asgi_io import Receive, Scope, Send
from dshweb.core.causes import CallError, Cause
from dshweb.gateway import dsh_format, mcp_calls, member_token
from dshweb.gateway.formats import CallEndpoint, Endpoint, GatewayRequest
from dshweb.gateway.native_formats import relay_to
from dshweb.routing import routes
from dshweb.search.call_requests import MAX_RESULTS, NO_SUCH_TOOL, SearchRequest, ToolRequest
from dshweb.search.engine import CallOptions, Engine
from dshweb.team.tokens import digest
from providers import vendors
from providers.contract import Operation
from providers.replies import Json
from providers.results import FetchedPage, SearchResults

Context = ServerRequestContext[Any, Any]


def _describe(name: str, description: str, arguments: Json) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=True)
    return types.Tool(name=name, description=description, input_schema=arguments, annotations=hints)


_QUERY = {"query": {"type": "string"}, "maxResults": {"type": "integer", "minimum": 1, "maximum": MAX_RESULTS}}
_OWN_TOOLS = {
    Operation.SEARCH: _describe(
        "web_search",
        "Search the web. Gives each source's address, title and an excerpt.",
        {"type": "object", "properties": _QUERY, "required": ["query"]},
    ),
    Operation.FETCH: _describe(
        "web_fetch",
        "Read the content of one HTTP(S) page.",
        {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]},
    ),
}


def _parse_search(request: GatewayRequest) -> SearchRequest:
    return SearchRequest(request.body.get("query", ""), request.body.get("maxResults"))


def _refuse_unknown_tool(request: GatewayRequest) -> NoReturn:
    raise CallError(Cause.BAD_REQUEST, NO_SUCH_TOOL)


_UNKNOWN_TOOL: Endpoint = CallEndpoint(Operation.SEARCH, _refuse_unknown_tool, bytes)  # counted as a failed search


class McpServer:
    """The Host header is not checked: that guards servers which trust any local caller, and this one needs a token."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._endpoints: dict[str, Endpoint] = {
            "web_search": CallEndpoint(Operation.SEARCH, _parse_search, SearchResults.as_json),
            "web_fetch": CallEndpoint(Operation.FETCH, dsh_format.parse_fetch, FetchedPage.as_json),
        }
        for vendor in vendors().values():
            for name, tool in vendor.tools().items():
                self._endpoints[name] = relay_to(vendor, tool.endpoint, name, ToolRequest)
        server: Server[Any] = Server(
            "dshweb",
            version=version("dshweb"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool_for_library,
            get_tool_input_schema=lambda name: None,  # no argument travels in a header
        )
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, json_cancel_on_disconnect=True
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def serve(
        self, options: CallOptions, scope: Scope, body: bytes, json: Json | None, receive: Receive, send: Send
    ) -> None:
        token, _params = member_token.extract(scope, {})
        plain_call = mcp_calls.parse_plain_call(scope, json)
        caller = await self._engine.configs.authenticate(digest(token), "mcp", from_memory=plain_call is not None)
        request = GatewayRequest(self._engine, caller, options, receive, (), None)
        if plain_call:
            result = await self._call_tool(request, plain_call.name, plain_call.arguments)
            await asgi_io.send_json(send, 200, plain_call.reply(result), request.reply_headers)
        else:  # the library hands the scope on to each handler
            await self._manager.handle_request({**scope, "request": request}, asgi_io.replay_body(body, receive), send)

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        assert context.request
        entries = context.request.scope["request"].caller.config.entries
        tools = [tool for operation, tool in _OWN_TOOLS.items() if routes.is_set_up(entries, operation)]
        if entry := routes.entry_for_tools(entries):
            for name, tool in routes.working_tools(entry).items():
                tools.append(_describe(name, tool.description, tool.arguments))
        return types.ListToolsResult(tools=tools)

    async def _call_tool_for_library(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request
        try:
            result = await self._call_tool(context.request.scope["request"], params.name, dict(params.arguments or {}))
        except CallError as error:
            result = _tool_result(error.explanation, is_error=True)
        return types.CallToolResult.model_validate(result)

    async def _call_tool(self, request: GatewayRequest, name: str, arguments: Json) -> Json:
        """A failure is a result too, for the model to read. Only a token that is not accepted raises `CallError`."""
        member_token.remove_from_body(arguments)
        request.json = arguments
        try:
            answer = await self._endpoints.get(name, _UNKNOWN_TOOL)(request)
        except CallError as error:
            if error.cause is Cause.BAD_TOKEN:
                raise
            return _tool_result(error.explanation, is_error=True)
        except (asgi_io.ClientDisconnectedError, DatabaseError):
            return _tool_result("The call was interrupted. Try again shortly.", is_error=True)
        text = (answer if isinstance(answer, bytes) else orjson.dumps(answer)).decode()
        meta = {name.decode().replace("x-dshweb-", "dshweb/"): value.decode() for name, value in request.reply_headers}
        return _tool_result(text, is_error=False) | {"_meta": meta}


def _tool_result(text: str, *, is_error: bool) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
