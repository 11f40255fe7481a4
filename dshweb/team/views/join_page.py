"""Where a one-time link leads."""

from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.team import links
from dshweb.team.allauth_adapters import AccountAdapter


def join(request: HttpRequest, code: str) -> HttpResponse:
    link = links.find(code)
    if request.method != "POST":
        return render(request, "team/join.html", {"link": link})
    password = request.POST.get("password", "")
    if password != request.POST.get("again"):
        raise InvalidInputError(_("The two passwords differ."))
    member = links.redeem(code, request.POST.get("name", ""), password)
    AccountAdapter().lift_lockout(request, member)
    login(request, member)
    return redirect("home")
