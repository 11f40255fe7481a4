"""Template tags for the overview, activity and alerts."""

from django import template
from django.urls import reverse
from django.utils.html import format_html

from dshweb.alerts import notices
from dshweb.alerts.conditions import BUDGET_SHARE
from dshweb.team.permissions import ActionLink, may
from dshweb.usage.forms import OUTCOMES

register = template.Library()
register.filter("notice", notices.describe)


@register.simple_tag(takes_context=True)
def action(context: template.RequestContext, offered: ActionLink | None, style: str = "") -> str:
    """A button, for whoever may do what it leads to."""
    if offered is None or not may(context["user"], offered.needs):
        return ""
    url = reverse(offered.view, args=offered.arguments) + offered.suffix
    return format_html('<a class="button {}" href="{}">{}</a>', style, url, offered.label)


@register.simple_tag
def budget_bar(spent: int, limit: int | None) -> str:
    if limit is None:
        return ""
    share = min(spent / limit, 1) if limit else 1
    tone = "bad" if share == 1 else "warn" if share >= BUDGET_SHARE else ""
    bar = '<svg class="budget {}" aria-hidden="true"><rect width="{}" height="100%"/></svg>'
    return format_html(bar, tone, f"{share:.1%}")


@register.filter
def outcome(name: str) -> str:
    return str(OUTCOMES.get(name, name))


@register.filter
def pairs(choices: dict[str, str] | None) -> list[tuple[str, str]]:
    """`choices.items` would find a member who is called "items"."""
    return list((choices or {}).items())
