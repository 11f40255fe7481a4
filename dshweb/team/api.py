"""The API for members, their budgets, their one-time links and their tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Self

from ninja.errors import AuthenticationError
from pydantic import AliasPath, AwareDatetime, Field

from dshweb.core.api import BY_VALUE, SEE, TEAM, ApiRequest, ApiRouter, RequestBody, ResponseBody, TokenAuth
from dshweb.core.db.locks import write_lock
from dshweb.team import budgets, links, members, tokens
from dshweb.team.models import Member, Role, Token, TokenScope

router = ApiRouter()

RoleName = Annotated[Role, BY_VALUE]
Credits = Annotated[int, Field(ge=0, le=members.MAX_CREDITS)]


class MemberChange(RequestBody):
    role: RoleName = Role.MEMBER
    daily_credits: Credits | None = None
    monthly_credits: Credits | None = None


class Invitation(RequestBody):
    role: RoleName


class PasswordResetBody(RequestBody, component="Reset"):
    keep_tokens: bool = Field(False, description="Leave the member's tokens working")


class NewToken(RequestBody):
    name: str
    scope: Annotated[TokenScope, BY_VALUE] = TokenScope.SEARCH
    expires_at: Annotated[AwareDatetime, Field(strict=False)] | None = None


class MemberResponse(ResponseBody):
    name: str
    role: str
    daily_credits: int | None = Field(description="The budget for a day, in UTC; null is no limit")
    monthly_credits: int | None = Field(description="The budget for a month, in UTC; null is no limit")
    credits_today: int = Field(validation_alias=AliasPath("used", "today"), description="Used so far")
    credits_this_month: int = Field(validation_alias=AliasPath("used", "this_month"), description="Used so far")

    @classmethod
    def of_each(cls, *listed: Member) -> list[Self]:
        return [cls.from_object(member, used=used) for member, used in budgets.with_credits_used(listed)]


class LinkResponse(ResponseBody):
    url: str = Field(description="It works once")


class TokenResponse(ResponseBody):
    id: int
    name: str
    scope: str
    masked: str = Field(validation_alias="mask")
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


class NewTokenResponse(TokenResponse):
    token: str = Field(description="The token itself, which is never shown again")


@router.get("/me", auth=SEE)
def get_me(request: ApiRequest) -> MemberResponse:
    return MemberResponse.of_each(request.auth)[0]


@router.get("/members", auth=TEAM)
def list_members(request: ApiRequest) -> list[MemberResponse]:
    return MemberResponse.of_each(*members.active())


@router.get("/members/{name}", auth=TEAM)
def get_member(request: ApiRequest, name: str) -> MemberResponse:
    return MemberResponse.of_each(members.get(name))[0]


@router.patch("/members/{name}", auth=TEAM)
def change_member(request: ApiRequest, name: str, body: MemberChange) -> MemberResponse:
    """A field that is left out stays as it is. A budget of null is no limit."""
    return MemberResponse.of_each(members.update(name, body.model_dump(exclude_unset=True), by=request.auth))[0]


@router.delete("/members/{name}", auth=TEAM, response={204: None})
def remove_member(request: ApiRequest, name: str) -> None:
    members.remove(name, by=request.auth)


@router.get("/members/{name}/tokens", auth=TEAM)
def list_member_tokens(request: ApiRequest, name: str) -> list[TokenResponse]:
    return [TokenResponse.model_validate(token) for token in members.get(name).tokens.order_by("pk")]


@router.post("/members/{name}/reset", auth=TEAM)
def reset_password(request: ApiRequest, name: str, body: PasswordResetBody | None = None) -> LinkResponse:
    """Revokes the member's tokens at once, unless `keepTokens` is true."""
    with _lock_and_recheck_token(request, TEAM):
        code = links.reset_password(members.get(name), keep_tokens=bool(body and body.keep_tokens), by=request.auth)
    return LinkResponse(url=links.join_url(request, code))


@router.post("/invitations", auth=TEAM)
def invite(request: ApiRequest, body: Invitation) -> LinkResponse:
    with _lock_and_recheck_token(request, TEAM):
        return LinkResponse(url=links.join_url(request, links.invite(body.role, by=request.auth)))


@router.get("/tokens", auth=SEE)
def list_tokens(request: ApiRequest) -> list[TokenResponse]:
    return [TokenResponse.model_validate(token) for token in request.auth.tokens.order_by("pk")]


@router.post("/tokens", auth=SEE, response={201: NewTokenResponse})
def create_token(request: ApiRequest, body: NewToken) -> NewTokenResponse:
    """This answer is the only place where the token is ever shown."""
    with _lock_and_recheck_token(request, SEE):
        secret = tokens.create(request.auth, body.name, body.scope, body.expires_at, by=request.auth).reveal()
        return NewTokenResponse.from_object(Token.objects.get(digest=tokens.digest(secret)), token=secret)


@router.delete("/tokens/{int:token_id}", auth=SEE, response={204: None})
def revoke_token(request: ApiRequest, token_id: int) -> None:
    tokens.revoke(token_id, by=request.auth)


@contextmanager
def _lock_and_recheck_token(request: ApiRequest, auth: TokenAuth) -> Iterator[None]:
    """Check the token again under the write lock, so that one revoked a moment ago cannot make a new token or link."""
    with write_lock():
        if auth(request) is None:
            raise AuthenticationError
        yield
