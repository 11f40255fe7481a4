"""The Connect page: a member's tokens, and the lines that each client needs."""

from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.team import tokens
from dshweb.team.forms import MemberPageForm, TokenForm
from dshweb.team.links import site_url
from dshweb.team.models import TokenScope
from dshweb.team.permissions import Permission, may
from dshweb.team.views import member_pages, new_secrets


def show_connect(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        data = valid(TokenForm(request.POST)).cleaned_data
        expires_at = timezone.now() + timedelta(days=data["days"]) if data["days"] else None
        secret = tokens.create(request.user, data["name"], data["scope"], expires_at, by=request.user)
        new_secrets.keep(request, secret.reveal())
    return _render_connect(request)


def revoke_token(request: PageRequest, token_id: int) -> HttpResponse:
    owner = tokens.revoke(token_id, by=request.user)
    if valid(MemberPageForm(request.POST)).cleaned_data["member"] and may(request.user, Permission.MANAGE_TEAM):
        return member_pages.show_access(request, owner)
    return _render_connect(request)


def dismiss_token(request: PageRequest, token_id: int) -> HttpResponse:
    new_secrets.dismiss(request, request.user.tokens.filter(pk=token_id))
    return _render_connect(request)


def _render_connect(request: PageRequest) -> HttpResponse:
    own = request.user.tokens.order_by("-created_at")
    new = [(token, secret) for token in own if (secret := new_secrets.of(request, token))]
    context = {
        "site": site_url(request),
        "new_tokens": new,
        "token": new[0][1] if new else "YOUR_TOKEN",
        "tokens": own,
        "scopes": TokenScope.choices,
    }
    is_part = request.method == "POST" and request.htmx
    return render(request, "team/_connect.html" if is_part else "team/connect.html", context)
