"""The Connect page: a member's tokens, and the lines that each client needs."""

from datetime import timedelta

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dshweb.pages import new_secrets, team
from dshweb.pages.access import Request
from dshweb.pages.reading import valid
from dshweb.team import tokens
from dshweb.team.links import site_url
from dshweb.team.models import Scope
from dshweb.team.permissions import Permission, may


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=64)
    scope = forms.ChoiceField(label=_("Scope"), choices=Scope.choices)
    days = forms.IntegerField(label=_("Expires"), min_value=1, max_value=3650, required=False)


def connect(request: Request) -> HttpResponse:
    if request.method == "POST":
        asked = valid(TokenForm(request.POST)).cleaned_data
        expires_at = timezone.now() + timedelta(days=asked["days"]) if asked["days"] else None
        secret = tokens.create(request.user, asked["name"], asked["scope"], expires_at, by=request.user)
        new_secrets.keep(request, secret.reveal())
    return _show(request)


def revoke(request: Request, token_id: int) -> HttpResponse:
    owner = tokens.revoke(token_id, by=request.user)
    on_members_page = "member" in request.POST and may(request.user, Permission.MANAGE_TEAM)
    return team.show_access(request, owner) if on_members_page else _show(request)


def dismiss(request: Request, token_id: int) -> HttpResponse:
    new_secrets.dismiss(request, request.user.tokens.filter(pk=token_id))
    return _show(request)


def _show(request: Request) -> HttpResponse:
    own = request.user.tokens.order_by("-created_at")
    new = [(token, secret) for token in own if (secret := new_secrets.of(request, token))]
    context = {
        "site": site_url(request),
        "new_tokens": new,
        "token": new[0][1] if new else "YOUR_TOKEN",
        "tokens": own,
        "scopes": Scope.choices,
    }
    is_part = request.method == "POST" and "HX-Request" in request.headers
    return render(request, "team/_connect.html" if is_part else "team/connect.html", context)
