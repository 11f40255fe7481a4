"""Template tags, available in every template."""

from collections.abc import Iterable
from datetime import datetime

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.templatetags.static import static
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from dshweb.pools import gauges

register = template.Library()


@register.simple_tag
def icon(name: str) -> str:
    sprite = static("vendor/lucide.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.simple_tag
def badge(tone: str, icon_name: str, label: str) -> str:
    """`tone` is "good", "warn", "bad" or "". The icon is there so that colour is not the only signal."""
    return format_html('<span class="{}">{} {}</span>', f"badge {tone}".strip(), icon(icon_name), label)


@register.simple_tag
def options(choices: Iterable[tuple[str, str]], chosen: str = "") -> str:
    rows = ((value, " selected" if value == chosen else "", label) for value, label in choices)
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)


@register.simple_tag(takes_context=True)
def live(context: template.Context) -> str:
    """The attributes of a part that polls keep up to date. With `oob`, it is the update, which htmx puts in place."""
    return mark_safe('data-live hx-swap-oob="true"' if context.get("oob") else "data-live")


@register.simple_tag(takes_context=True)
def nav(context: template.RequestContext, view: str, icon_name: str, label: str) -> str:
    """A link in the sidebar, marked as current on its own page and on those below it."""
    url, here = reverse(view), context.request.path
    current = here == url or (view != "home" and here.startswith(url))
    link = '<a href="{}" aria-current="page">{} {}</a>' if current else '<a href="{}">{} {}</a>'
    return format_html(link, url, icon(icon_name), label)


@register.filter
def amount(value: float | None, currency: str = "") -> str:
    return "?" if value is None else gauges.format_amount(value, currency)


@register.filter
def when(moment: datetime) -> str:
    local = timezone.localtime(moment)
    return format_html('<time datetime="{}">{}</time>', local.isoformat(), formats.date_format(local, "Y-m-d H:i"))


@register.filter
def ago(moment: datetime) -> str:
    """How long ago or from now, with the exact time as a tooltip."""
    local = timezone.localtime(moment)
    exact = formats.date_format(local, "Y-m-d H:i:s T")
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), exact, naturaltime(local))
