"""Members, their budgets, their links and their tokens."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from django.utils import timezone
from ninja import Router, Status
from ninja.errors import AuthenticationError
from pydantic import AwareDatetime, Field

from dshweb.core.api import SEE, TEAM, ApiRequest, RequestBody, TokenAuth
from dshweb.core.db.locks import write_lock
from dshweb.team import budgets, links, members, tokens
from dshweb.team.models import Member, Token
from providers.replies import Json

router = Router()

RoleName = Literal["admin", "editor", "member"]
Credits = Annotated[int, Field(ge=0, le=members.MAX_CREDITS)]


class MemberChange(RequestBody):
    role: RoleName = "member"
    daily_credits: Credits | None = None
    monthly_credits: Credits | None = None


class Invitation(RequestBody):
    role: RoleName


class Reset(RequestBody):
    keep_tokens: bool = Field(False, description="Leave the member's tokens working")


class NewToken(RequestBody):
    name: str
    scope: Literal["search", "manage"] = "search"
    expires_at: Annotated[AwareDatetime, Field(strict=False)] | None = None


@router.get("/me", auth=SEE)
def get_me(request: ApiRequest) -> Json:
    return _members([request.auth])[0]


@router.get("/members", auth=TEAM)
def list_members(request: ApiRequest) -> list[Json]:
    return _members(members.active())


@router.get("/members/{name}", auth=TEAM)
def get_member(request: ApiRequest, name: str) -> Json:
    return _members([members.get(name)])[0]


@router.patch("/members/{name}", auth=TEAM)
def change_member(request: ApiRequest, name: str, body: MemberChange) -> Json:
    """A field that is left out stays as it is. A budget of null is no limit."""
    return _members([members.update(name, body.model_dump(exclude_unset=True), by=request.auth)])[0]


@router.delete("/members/{name}", auth=TEAM, response={204: None})
def remove_member(request: ApiRequest, name: str) -> Status[None]:
    members.remove(name, by=request.auth)
    return Status(204, None)


@router.get("/members/{name}/tokens", auth=TEAM)
def list_member_tokens(request: ApiRequest, name: str) -> list[Json]:
    return [_token(token) for token in members.get(name).tokens.order_by("pk")]


@router.post("/members/{name}/reset", auth=TEAM)
def reset_password(request: ApiRequest, name: str, body: Reset | None = None) -> Json:
    """Revokes the member's tokens at once, unless `keepTokens` is true."""
    with _still_allowed(request, TEAM):
        code = links.reset_password(members.get(name), keep_tokens=bool(body and body.keep_tokens), by=request.auth)
    return {"url": links.url(request, code)}


@router.post("/invitations", auth=TEAM)
def invite(request: ApiRequest, body: Invitation) -> Json:
    with _still_allowed(request, TEAM):
        return {"url": links.url(request, links.invite(body.role, by=request.auth))}


@router.get("/tokens", auth=SEE)
def list_tokens(request: ApiRequest) -> list[Json]:
    return [_token(token) for token in request.auth.tokens.order_by("pk")]


@router.post("/tokens", auth=SEE, response={201: Json})
def create_token(request: ApiRequest, body: NewToken) -> Status[Json]:
    """This answer is the only place where the token is ever shown."""
    with _still_allowed(request, SEE):
        secret = tokens.create(request.auth, body.name, body.scope, body.expires_at, by=request.auth).reveal()
        return Status(201, _token(Token.objects.get(digest=tokens.digest(secret))) | {"token": secret})


@router.delete("/tokens/{int:token_id}", auth=SEE, response={204: None})
def revoke_token(request: ApiRequest, token_id: int) -> Status[None]:
    tokens.revoke(token_id, by=request.auth)
    return Status(204, None)


@contextmanager
def _still_allowed(request: ApiRequest, auth: TokenAuth) -> Iterator[None]:
    """Take the write lock and check the token again, so that one revoked a moment ago cannot make its successor."""
    with write_lock():
        if auth(request) is None:
            raise AuthenticationError
        yield


def _members(listed: Iterable[Member]) -> list[Json]:
    listed = list(listed)
    used = budgets.credits_used([member.pk for member in listed], timezone.now().date())
    return [
        {
            "name": member.name,
            "role": member.role,
            "dailyCredits": member.daily_credits,
            "monthlyCredits": member.monthly_credits,
            "creditsToday": used[member.pk].today,
            "creditsThisMonth": used[member.pk].this_month,
        }
        for member in listed
    ]


def _token(token: Token) -> Json:
    about = {"id": token.pk, "name": token.name, "scope": token.scope, "masked": token.mask}
    return about | {"createdAt": token.created_at, "expiresAt": token.expires_at, "lastUsedAt": token.last_used_at}
