"""The Connect page: a member's tokens, and the lines that each client needs."""

from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.team import tokens
from dshweb.team.forms import TokenForm
from dshweb.team.links import site_url
from dshweb.team.models import TokenScope
from dshweb.team.permissions import Permission, may
from dshweb.team.views import member_pages, new_secrets


def connect(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        asked = valid(TokenForm(request.POST)).cleaned_data
        expires_at = timezone.now() + timedelta(days=asked["days"]) if asked["days"] else None
        secret = tokens.create(request.user, asked["name"], asked["scope"], expires_at, by=request.user)
        new_secrets.keep(request, secret.reveal())
    return _show(request)


def revoke(request: PageRequest, token_id: int) -> HttpResponse:
    owner = tokens.revoke(token_id, by=request.user)
    on_members_page = "member" in request.POST and may(request.user, Permission.MANAGE_TEAM)
    return member_pages.show_access(request, owner) if on_members_page else _show(request)


def dismiss(request: PageRequest, token_id: int) -> HttpResponse:
    new_secrets.dismiss(request, request.user.tokens.filter(pk=token_id))
    return _show(request)


def _show(request: PageRequest) -> HttpResponse:
    own = request.user.tokens.order_by("-created_at")
    new = [(token, secret) for token in own if (secret := new_secrets.of(request, token))]
    context = {
        "site": site_url(request),
        "new_tokens": new,
        "token": new[0][1] if new else "YOUR_TOKEN",
        "tokens": own,
        "scopes": TokenScope.choices,
    }
    is_part = request.method == "POST" and "HX-Request" in request.headers
    return render(request, "team/_connect.html" if is_part else "team/connect.html", context)
