"""Members, their budgets and their links."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from dshweb.core.errors import RequestError
from dshweb.core.forms import valid
from dshweb.core.views.access import PageRequest
from dshweb.team import budgets, links, members
from dshweb.team.forms import MemberForm, RoleForm
from dshweb.team.models import Member, Role
from dshweb.team.views import new_secrets


def index(request: PageRequest) -> HttpResponse:
    page = Paginator(members.active(), 100).get_page(request.GET.get("page"))
    used = budgets.credits_used([member.pk for member in page], timezone.now().date())
    context = {
        "page": page,
        "rows": [(member, used[member.pk]) for member in page],
        "roles": Role.choices,
    }
    return render(request, "team/index.html", context | _links(request))


def account(request: PageRequest) -> HttpResponse:
    return render(request, "team/account.html", {"used": budgets.credits_used_by(request.user)})


def invite(request: PageRequest) -> HttpResponse:
    new_secrets.keep(request, links.invite(valid(RoleForm(request.POST)).cleaned_data["role"], by=request.user))
    return render(request, "team/_links.html", _links(request))


def withdraw(request: PageRequest, link_id: int) -> HttpResponse:
    links.withdraw(link_id, by=request.user)
    return _remaining_links(request)


def dismiss(request: PageRequest, link_id: int) -> HttpResponse:
    new_secrets.dismiss(request, links.pending().filter(pk=link_id))
    return _remaining_links(request)


def detail(request: PageRequest, name: str) -> HttpResponse:
    if request.method == "POST":
        return _save(request, name)
    member = members.get(name)
    context = {"used": budgets.credits_used_by(member), "roles": Role.choices, "seen": member}
    return render(request, "team/member.html", context | _access(request, member))


def reset(request: PageRequest, name: str) -> HttpResponse:
    member = members.get(name)
    new_secrets.keep(request, links.reset_password(member, keep_tokens="keep_tokens" in request.POST, by=request.user))
    return show_access(request, member)


def show_access(request: PageRequest, member: Member) -> HttpResponse:
    """Draws only the member's tokens and link again, so that what is typed in the form above them stays."""
    return render(request, "team/_access.html", _access(request, member))


def remove(request: PageRequest, name: str) -> HttpResponse:
    members.remove(name, by=request.user)
    messages.success(request, _("Removed %(name)s.") % {"name": name})
    return redirect("team")


def _save(request: PageRequest, name: str) -> HttpResponse:
    """After a conflict the form has seen the other person's value, so saving again replaces it knowingly."""
    draft, seen = valid(MemberForm(request.POST)), MemberForm(request.POST, prefix="seen")
    if not seen.is_valid():
        raise RequestError(_("The request is incomplete. Reload the page and try again."))
    try:
        members.update(name, draft.cleaned_data, seen=seen.cleaned_data, by=request.user)
    except members.MemberChangedError as conflict:
        names: dict[str | None, object] = {None: _("No limit"), **dict(Role.choices)}
        theirs = [(draft[field].label, names.get(value, value)) for field, value in conflict.current.items()]
        context = {"seen": seen.cleaned_data | dict(conflict.current), "theirs": theirs}
        return render(request, "team/_seen.html", context, status=conflict.status)
    messages.success(request, _("Saved."))
    return redirect("team")


def _access(request: PageRequest, member: Member) -> dict[str, Any]:
    return {"member": member, "tokens": member.tokens.order_by("-created_at")} | _links(request, member)


def _links(request: PageRequest, member: Member | None = None) -> dict[str, Any]:
    """The open links, or those for one member, newest first. Each has its URL if that is still on show."""
    pending = links.pending().filter(member=member) if member else links.pending().exclude(issuer=None, member=None)
    codes = [(link, new_secrets.of(request, link)) for link in pending.reverse()]
    return {"links": [(link, code and links.url(request, code)) for link, code in codes]}


def _remaining_links(request: PageRequest) -> HttpResponse:
    member = members.get(request.POST["member"]) if "member" in request.POST else None
    return render(request, "team/_links.html", _links(request, member))
