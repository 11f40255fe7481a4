"""A new token or link is shown to whoever made it until they dismiss it or sign out.

Meanwhile it is in their session, which is stored encrypted. Its own row holds only its hash.
"""

from collections.abc import Iterable

from django.http import HttpRequest

from dshweb.team.models import Link, Token
from dshweb.team.tokens import digest


def keep(request: HttpRequest, secret: str) -> None:
    request.session[f"new:{digest(secret)}"] = secret


def of(request: HttpRequest, row: Token | Link) -> str:
    """The secret of this token or link, or "" if it is no longer shown."""
    return str(request.session.get(f"new:{row.digest}", ""))


def dismiss(request: HttpRequest, rows: Iterable[Token | Link]) -> None:
    for row in rows:
        request.session.pop(f"new:{row.digest}", None)
