"""The page that a one-time link opens, where someone chooses a name and a password."""

from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from dshweb.core.forms import valid
from dshweb.team import links
from dshweb.team.allauth_adapters import AccountAdapter
from dshweb.team.forms import JoinForm


def join(request: HttpRequest, code: str) -> HttpResponse:
    link = links.find(code)
    if request.method != "POST":
        return render(request, "team/join.html", {"link": link})
    data = valid(JoinForm(request.POST)).cleaned_data
    member = links.redeem(code, data["name"], data["password"])
    AccountAdapter().lift_lockout(request, member)
    login(request, member)
    return redirect("home")
