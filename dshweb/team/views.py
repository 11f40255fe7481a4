"""The pages for members, their budgets, their one-time links and their tokens."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.forms import clean_post, valid
from dshweb.core.views.access import PageRequest
from dshweb.team import budgets, forms, links, members, new_secrets, tokens
from dshweb.team.allauth_adapters import AccountAdapter
from dshweb.team.models import Member, Role, TokenScope
from dshweb.team.permissions import Permission, may


def list_members(request: PageRequest) -> HttpResponse:
    page = Paginator(members.active(), 100).get_page(request.GET.get("page"))
    context = {"page": page, "rows": budgets.with_credits_used(page), "roles": Role.choices}
    return render(request, "team/index.html", context | _links_context(request))


def show_account(request: PageRequest) -> HttpResponse:
    return render(request, "team/account.html", {"used": budgets.credits_used_by(request.user)})


def invite_member(request: PageRequest) -> HttpResponse:
    new_secrets.keep(request, links.invite(clean_post(request, forms.RoleForm)["role"], by=request.user))
    return render(request, "team/_links.html", _links_context(request))


def withdraw_link(request: PageRequest, link_id: int) -> HttpResponse:
    links.withdraw(link_id, by=request.user)
    return _remaining_links(request)


def dismiss_link(request: PageRequest, link_id: int) -> HttpResponse:
    new_secrets.dismiss(request, links.pending().filter(pk=link_id))
    return _remaining_links(request)


def show_member(request: PageRequest, name: str) -> HttpResponse:
    if request.method == "POST":
        return _save_member(request, name)
    member = members.get(name)
    context = {"used": budgets.credits_used_by(member), "roles": Role.choices, "seen": member}
    return render(request, "team/member.html", context | _access_context(request, member))


def reset_password(request: PageRequest, name: str) -> HttpResponse:
    member = members.get(name)
    keep_tokens = clean_post(request, forms.ResetForm)["keep_tokens"]
    new_secrets.keep(request, links.reset_password(member, keep_tokens=keep_tokens, by=request.user))
    return _render_access(request, member)


def _render_access(request: PageRequest, member: Member) -> HttpResponse:
    """Draw only the member's tokens and link again, so that what is typed in the form above them stays."""
    return render(request, "team/_access.html", _access_context(request, member))


def remove_member(request: PageRequest, name: str) -> HttpResponse:
    members.remove(name, by=request.user)
    messages.success(request, _("Removed %(name)s.") % {"name": name})
    return redirect("team")


def _save_member(request: PageRequest, name: str) -> HttpResponse:
    """After a conflict the form has seen the other person's value, so saving again replaces it knowingly."""
    draft = valid(forms.MemberForm(request.POST))
    seen = clean_post(request, forms.SeenMemberForm)
    try:
        members.update(name, draft.cleaned_data, seen=seen, by=request.user)
    except members.MemberChangedError as conflict:
        names: dict[str | None, object] = {None: _("No limit"), **dict(Role.choices)}
        theirs = [(draft[field].label, names.get(value, value)) for field, value in conflict.current.items()]
        context = {"seen": seen | conflict.current, "theirs": theirs}
        return render(request, "team/_seen.html", context, status=conflict.status)
    messages.success(request, _("Saved."))
    return redirect("team")


def _access_context(request: PageRequest, member: Member) -> dict[str, Any]:
    return {"member": member, "tokens": member.tokens.order_by("-created_at")} | _links_context(request, member)


def _links_context(request: PageRequest, member: Member | None = None) -> dict[str, Any]:
    """The open links, or those for one member, newest first. Each has its URL if its maker has not dismissed that."""
    pending = links.pending().filter(member=member) if member else links.pending().exclude(issuer=None, member=None)
    codes = [(link, new_secrets.of(request, link)) for link in pending.reverse()]
    return {"links": [(link, code and links.join_url(request, code)) for link, code in codes]}


def _remaining_links(request: PageRequest) -> HttpResponse:
    name = clean_post(request, forms.MemberPageForm)["member"]
    member = members.get(name) if name else None
    return render(request, "team/_links.html", _links_context(request, member))


def show_connect(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        data = clean_post(request, forms.TokenForm)
        expires_at = timezone.now() + timedelta(days=data["days"]) if data["days"] else None
        secret = tokens.create(request.user, data["name"], data["scope"], expires_at, by=request.user)
        new_secrets.keep(request, secret.reveal())
    return _render_connect(request)


def revoke_token(request: PageRequest, token_id: int) -> HttpResponse:
    owner = tokens.revoke(token_id, by=request.user)
    if clean_post(request, forms.MemberPageForm)["member"] and may(request.user, Permission.MANAGE_TEAM):
        return _render_access(request, owner)
    return _render_connect(request)


def dismiss_token(request: PageRequest, token_id: int) -> HttpResponse:
    new_secrets.dismiss(request, request.user.tokens.filter(pk=token_id))
    return _render_connect(request)


def _render_connect(request: PageRequest) -> HttpResponse:
    own = request.user.tokens.order_by("-created_at")
    new = [(token, secret) for token in own if (secret := new_secrets.of(request, token))]
    context = {
        "site": links.site_url(request),
        "new_tokens": new,
        "token": new[0][1] if new else "YOUR_TOKEN",
        "tokens": own,
        "scopes": TokenScope.choices,
    }
    is_part = request.method == "POST" and request.htmx
    return render(request, "team/_connect.html" if is_part else "team/connect.html", context)


def join(request: HttpRequest, code: str) -> HttpResponse:
    """The page that a one-time link opens, where someone chooses a name and a password."""
    link = links.find(code)
    if request.method != "POST":
        return render(request, "team/join.html", {"link": link})
    data = clean_post(request, forms.JoinForm)
    member = links.redeem(code, data["name"], data["password"])
    AccountAdapter().lift_lockout(request, member)
    login(request, member)
    return redirect("home")
