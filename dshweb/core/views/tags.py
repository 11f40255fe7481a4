"""Template tags, available in every template."""

from datetime import datetime

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.templatetags.static import static
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html

from dshweb.pools import gauges

register = template.Library()


@register.simple_tag
def icon(name: str) -> str:
    sprite = static("vendor/lucide.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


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
