"""An incident in words, in the current language and time zone: what is wrong, why, until when, and what to do."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import formats, timezone, translation
from django.utils.translation import gettext as _

from dshweb.alerts.models import Incident, IncidentKind
from dshweb.core.causes import ADVICE, Cause
from dshweb.pools import gauges
from dshweb.pools.models import KeyState
from dshweb.team.permissions import ActionLink, Permission
from providers.replies import Json


@dataclass(frozen=True)
class Notice:
    title: str
    detail: str
    remedy: str
    action: ActionLink


def describe(incident: Incident) -> Notice:
    return _WRITERS[incident.kind](incident.facts)


def _not_serving(facts: Json) -> Notice:
    titles = {
        ("search",): _("Searches fail"),
        ("fetch",): _("Fetches fail"),
        ("search", "fetch"): _("Searches and fetches fail"),
    }
    return Notice(
        titles[tuple(facts["operations"])],
        _in_this_language(facts["reason"]),
        _in_this_language(facts["remedy"]),
        ActionLink(_("See the entries"), Permission.EDIT_CONFIG, "entries"),
    )


def _pool_empty(facts: Json) -> Notice:
    states = ", ".join(f"{number} {KeyState(state).label.lower()}" for state, number in facts["states"].items())
    detail = _("No key has credit that can be used (%(states)s).") % {"states": states}
    return Notice(
        _("The pool %(pool)s is empty") % facts,
        " ".join([detail if states else _("It has no keys."), *_reset(facts)]),
        _("Add a key with credit, or top up an account."),
        ActionLink(_("Add keys"), Permission.MANAGE_KEYS, "pool", (facts["pool"],), "#paste"),
    )


def _pool_low(facts: Json) -> Notice:
    left = gauges.format_amount(facts["remaining"], facts["currency"])
    detail = [(_("At least %(left)s left.") if facts["atLeast"] else _("%(left)s left.")) % {"left": left}]
    if facts["daysLeft"] is not None:
        about = _("About %(days)s days to go at the recent rate.") % {"days": f"{facts['daysLeft']:g}"}
        detail.append(about if facts["daysLeft"] > 1 else _("A day or less to go at the recent rate."))
        if facts.get("early"):
            detail.append(_("That is a first guess, from less than a day of readings."))
    if facts["daysLeft"] is None or not facts["resetsAt"]:
        title = _("The pool %(pool)s is low")
    elif facts["atLeast"]:
        title = _("The pool %(pool)s may run out before its reset")
    else:
        title = _("The pool %(pool)s will run out before its reset")
    return Notice(
        title % facts,
        " ".join([*detail, *_reset(facts)]),
        _("Add a key, top up an account, or lower members' budgets."),
        ActionLink(_("Add keys"), Permission.MANAGE_KEYS, "pool", (facts["pool"],), "#paste"),
    )


def _key_invalid(facts: Json) -> Notice:
    names = {"key": f"{facts['label']} ({facts['key']})" if facts["label"] else facts["key"], "pool": facts["pool"]}
    return Notice(
        _("The key %(key)s in %(pool)s is invalid") % names,
        _("The vendor said: “%(reason)s”") % facts if facts["reason"] else _("The vendor refuses it."),
        _("Searches skip it until it is replaced, or the vendor accepts it again."),
        ActionLink(_("Replace the key"), Permission.MANAGE_KEYS, "key", (facts["pool"], facts["keyId"])),
    )


def _vendor_failing(facts: Json) -> Notice:
    cause = Cause(facts["cause"])
    return Notice(
        _("%(vendor)s is failing through %(entry)s") % facts,
        _("%(failures)d of its last %(calls)d calls failed. The latest cause: %(cause)s.")
        % (facts | {"cause": cause.label}),
        _in_this_language(facts["remedy"]) if "remedy" in facts else str(ADVICE[cause].remedy),
        ActionLink(_("Test the entry"), Permission.EDIT_CONFIG, "entry", (facts["entry"],)),
    )


def _budget(facts: Json) -> Notice:
    titles = {
        ("day", False): _("%(member)s is near the daily budget"),
        ("day", True): _("%(member)s has used the daily budget"),
        ("month", False): _("%(member)s is near the monthly budget"),
        ("month", True): _("%(member)s has used the monthly budget"),
    }
    spent = _("%(used)s of %(limit)s credits used.") % {"used": f"{facts['used']:,}", "limit": f"{facts['limit']:,}"}
    used_up = facts["used"] >= facts["limit"]
    resets = _("It resets at %(time)s.") % {"time": _time(facts["resetsAt"])}
    if not facts["limit"]:
        title, detail = _("%(member)s has a budget of 0"), [_("Their searches are refused until it is raised.")]
    else:
        title = titles[facts["period"], used_up]
        detail = [spent, _("Their searches are refused."), resets] if used_up else [spent, resets]
    return Notice(
        title % facts,
        " ".join(detail),
        _("An admin can raise it.") if used_up else _("Past the budget, searches are refused. An admin can raise it."),
        ActionLink(_("Change the budget"), Permission.MANAGE_TEAM, "member", (facts["member"],)),
    )


def _reset(facts: Json) -> list[str]:
    """A vendor never says when its count starts again."""
    return [_("It should reset at %(time)s.") % {"time": _time(facts["resetsAt"])}] if facts["resetsAt"] else []


def _time(iso: str) -> str:
    moment = timezone.localtime(datetime.fromisoformat(iso))
    zone = "UTC" + formats.date_format(moment, "O").removesuffix("+0000")  # an abbreviation such as CST is ambiguous
    return f"{formats.date_format(moment, 'Y-m-d H:i')} {zone}"


def _in_this_language(sentences: dict[str, str]) -> str:
    return sentences.get(translation.get_language() or "") or sentences[settings.LANGUAGE_CODE]


_WRITERS: dict[str, Callable[[Json], Notice]] = {
    IncidentKind.NOT_SERVING: _not_serving,
    IncidentKind.POOL_EMPTY: _pool_empty,
    IncidentKind.POOL_LOW: _pool_low,
    IncidentKind.KEY_INVALID: _key_invalid,
    IncidentKind.VENDOR_FAILING: _vendor_failing,
    IncidentKind.BUDGET: _budget,
}
