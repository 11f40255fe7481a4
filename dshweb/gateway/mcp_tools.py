"""/gateway/mcp: the same searches as MCP tools. It keeps no sessions, so any worker can answer any request."""

from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any

import orjson
from django.db import Error as DatabaseError
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from dshweb.core import asgi_io
from dshweb.core.causes import CallError, Cause
from dshweb.gateway import member_token
from dshweb.routing import routes
from dshweb.search.attempts import Errand
from dshweb.search.engine import MAX_RESULTS, Engine
from providers import vendors
from providers.contract import Operation
from providers.replies import Json

Context = ServerRequestContext[Any, Any]

_READS_THE_WEB = types.ToolAnnotations(read_only_hint=True, open_world_hint=True)


def _tool(name: str, description: str, arguments: Json) -> types.Tool:
    return types.Tool(name=name, description=description, input_schema=arguments, annotations=_READS_THE_WEB)


_QUERY = {"query": {"type": "string"}, "maxResults": {"type": "integer", "minimum": 1, "maximum": MAX_RESULTS}}
_ROUTED = {
    Operation.SEARCH: _tool(
        "web_search",
        "Search the web. Gives each source's address, title and an excerpt.",
        {"type": "object", "properties": _QUERY, "required": ["query"]},
    ),
    Operation.FETCH: _tool(
        "web_fetch",
        "Read the content of one HTTP(S) page.",
        {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]},
    ),
}
# What the ledger counts each tool as. It counts a call to a tool that does not exist as a search.
_OPERATIONS = {tool.name: operation for operation, tool in _ROUTED.items()} | {
    name: tool.route.operation for vendor in vendors().values() for name, tool in vendor.tools().items()
}


class Mcp:
    """The Host header is not checked: that guards servers which trust any local caller, and this one needs a token."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        server: Server[Any] = Server(
            "dshweb",
            version=version("dshweb"),
            on_list_tools=self._list,
            on_call_tool=self._call,
            get_tool_input_schema=lambda name: None,  # no argument travels in a header
        )
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, json_cancel_on_disconnect=True
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def serve(self, errand: Errand, scope: asgi_io.Scope, receive: asgi_io.Receive, send: asgi_io.Send) -> None:
        await self._manager.handle_request({**scope, "errand": errand, "hung_up": receive}, receive, send)

    async def _list(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        entries = _scope(context)["errand"].catalog.entries
        tools = [tool for operation, tool in _ROUTED.items() if routes.is_set_up(entries, operation)]
        if entry := routes.entry_for_tools(entries):
            tools += [
                _tool(name, tool.description, tool.arguments) for name, tool in routes.working_tools(entry).items()
            ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        scope = _scope(context)
        try:
            work = self._run(scope["errand"], params.name, dict(params.arguments or {}))
            text, failed = (await asgi_io.cancel_on_disconnect(scope["hung_up"], work)).decode(), False
        except CallError as failure:
            text, failed = failure.explanation, True
        except (asgi_io.ClientDisconnectedError, DatabaseError):
            text, failed = "The call was interrupted. Try again shortly.", True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def _run(self, errand: Errand, name: str, arguments: Json) -> bytes:
        async with self._engine.counting(errand, _OPERATIONS.get(name, Operation.SEARCH)):
            return await self._use_tool(errand, name, arguments)

    async def _use_tool(self, errand: Errand, name: str, arguments: Json) -> bytes:
        if name == "web_search":
            results = await self._engine.search(errand, arguments.get("query"), arguments.get("maxResults"))
            return orjson.dumps(results.as_json())
        if name == "web_fetch":
            return orjson.dumps((await self._engine.fetch(errand, arguments.get("url"))).as_json())
        entry = routes.entry_for_tools(errand.catalog.entries)
        tool = entry.vendor.tools().get(name) if entry else None
        if entry is None or tool is None:
            raise CallError(Cause.BAD_REQUEST, "There is no such tool, or the team has it switched off.")
        member_token.remove_from(arguments)
        return await self._engine.call(errand, entry, lambda _: tool.route.call(entry.value, (), arguments))


def _scope(context: Context) -> asgi_io.Scope:
    assert context.request
    scope: asgi_io.Scope = context.request.scope
    return scope
