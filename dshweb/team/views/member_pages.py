"""Members, their budgets and their links."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.team import budgets, links, members
from dshweb.team.forms import MemberForm, MemberPageForm, ResetForm, RoleForm, SeenMemberForm
from dshweb.team.models import Member, Role
from dshweb.team.views import new_secrets


def list_members(request: PageRequest) -> HttpResponse:
    page = Paginator(members.active(), 100).get_page(request.GET.get("page"))
    used = budgets.credits_used([member.pk for member in page], timezone.now().date())
    context = {
        "page": page,
        "rows": [(member, used[member.pk]) for member in page],
        "roles": Role.choices,
    }
    return render(request, "team/index.html", context | _links_context(request))


def show_account(request: PageRequest) -> HttpResponse:
    return render(request, "team/account.html", {"used": budgets.credits_used_by(request.user)})


def invite_member(request: PageRequest) -> HttpResponse:
    new_secrets.keep(request, links.invite(valid(RoleForm(request.POST)).cleaned_data["role"], by=request.user))
    return render(request, "team/_links.html", _links_context(request))


def withdraw_link(request: PageRequest, link_id: int) -> HttpResponse:
    links.withdraw(link_id, by=request.user)
    return _remaining_links(request)


def dismiss_link(request: PageRequest, link_id: int) -> HttpResponse:
    new_secrets.dismiss(request, links.pending().filter(pk=link_id))
    return _remaining_links(request)


def show_member(request: PageRequest, name: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, name)
    member = members.get(name)
    context = {"used": budgets.credits_used_by(member), "roles": Role.choices, "seen": member}
    return render(request, "team/member.html", context | _access_context(request, member))


def reset_password(request: PageRequest, name: str) -> HttpResponse:
    member = members.get(name)
    keep_tokens = valid(ResetForm(request.POST)).cleaned_data["keep_tokens"]
    new_secrets.keep(request, links.reset_password(member, keep_tokens=keep_tokens, by=request.user))
    return show_access(request, member)


def show_access(request: PageRequest, member: Member) -> HttpResponse:
    """Draw only the member's tokens and link again, so that what is typed in the form above them stays."""
    return render(request, "team/_access.html", _access_context(request, member))


def remove_member(request: PageRequest, name: str) -> HttpResponse:
    members.remove(name, by=request.user)
    messages.success(request, _("Removed %(name)s.") % {"name": name})
    return redirect("team")


def _save(request: PageRequest, name: str) -> HttpResponse:
    """After a conflict the form has seen the other person's value, so saving again replaces it knowingly."""
    draft = valid(MemberForm(request.POST))
    seen = valid(SeenMemberForm(request.POST))
    try:
        members.update(name, draft.cleaned_data, seen=seen.cleaned_data, by=request.user)
    except members.MemberChangedError as conflict:
        names: dict[str | None, object] = {None: _("No limit"), **dict(Role.choices)}
        theirs = [(draft[field].label, names.get(value, value)) for field, value in conflict.current.items()]
        context = {"seen": seen.cleaned_data | dict(conflict.current), "theirs": theirs}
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
    name = valid(MemberPageForm(request.POST)).cleaned_data["member"]
    member = members.get(name) if name else None
    return render(request, "team/_links.html", _links_context(request, member))
