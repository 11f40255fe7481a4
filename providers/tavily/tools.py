"""What a model is told about the four tools of `dsh-tavily`. Arguments that are not listed still pass through."""

from providers.replies import Json


def _object(required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": [required]}


def _choice(description: str, *options: str) -> Json:
    return {"type": "string", "enum": list(options), "description": description}


def _integer(description: str, minimum: int, maximum: int) -> Json:
    return {"type": "integer", "minimum": minimum, "maximum": maximum, "description": description}


def _strings(description: str) -> Json:
    return {"type": "array", "items": {"type": "string"}, "description": description}


_CONTENT = {
    "extract_depth": _choice("advanced reads tables and embedded content, at twice the cost.", "basic", "advanced"),
    "format": _choice("The form of each page's content.", "markdown", "text"),
}
_TRAVERSAL = {
    "url": {"type": "string", "description": "The page to start from."},
    "instructions": {"type": "string", "description": "Which pages to look for, in plain words. Costs more."},
    "max_depth": _integer("How many links away from the start to go.", 1, 5),
    "max_breadth": _integer("How many links to follow from each page.", 1, 500),
    "limit": _integer("The most pages in all; 50 if left out. The cost rises with it.", 1, 100_000),
    "select_paths": _strings("Regular expressions for the paths to keep."),
    "exclude_paths": _strings("Regular expressions for the paths to skip."),
    "allow_external": {"type": "boolean", "description": "Whether to include links to other sites."},
}

DEFINITIONS = {
    "search": (
        "Search the web through Tavily, with control over depth, topic, dates and domains.",
        _object(
            "query",
            query={"type": "string", "description": "What to search for."},
            search_depth=_choice("advanced costs twice as much.", "basic", "fast", "ultra-fast", "advanced"),
            topic=_choice("The kind of source.", "general", "news", "finance"),
            max_results=_integer("How many results.", 1, 20),
            days=_integer("For news: how many days back to look.", 1, 3650),
            time_range=_choice("How recent results must be.", "day", "week", "month", "year"),
            include_domains=_strings("Search only these domains."),
            exclude_domains=_strings("Leave these domains out."),
            include_answer={"type": "boolean", "description": "Add a short generated answer."},
            include_raw_content={"type": "boolean", "description": "Add each page's whole content."},
        ),
    ),
    "extract": (
        "Read the whole content of pages whose addresses are known.",
        _object("urls", urls=_strings("Up to 20 HTTP(S) addresses."), **_CONTENT),
    ),
    "map": ("List a site's pages without reading them.", _object("url", **_TRAVERSAL)),
    "crawl": ("Follow a site's links and return the content of its pages.", _object("url", **_TRAVERSAL, **_CONTENT)),
}
