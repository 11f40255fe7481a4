"""Template tags, available in every template."""

from collections.abc import Iterable
from datetime import datetime

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.forms.utils import flatatt
from django.templatetags.static import static
from django.urls import reverse
from django.utils import formats, timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from dshweb.pools import gauges

register = template.Library()


@register.simple_tag
def icon(name: str) -> str:
    if not name:
        return ""
    sprite = static("vendor/lucide.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.simple_tag
def badge(tone: str, icon_name: str, label: str, count: int = 0) -> str:
    """`tone` is "good", "warn", "bad" or "". An icon is there so that colour is not the only signal."""
    text = f"{label} {count}" if count else label
    return format_html('<span class="{}">{} {}</span>', f"badge {tone}".strip(), icon(icon_name), text)


@register.simple_block_tag
def notice(content: str, tone: str, icon_name: str) -> str:
    return format_html('<div class="{}">{}{}</div>', f"notice {tone}".strip(), icon(icon_name), content)


@register.simple_block_tag
def header(content: str, title: str) -> str:
    """A page's title, above a sentence that says what the page is for."""
    return format_html('<header><h1>{}</h1><p class="quiet">{}</p></header>', title, content)


@register.simple_block_tag
def empty_state(content: str, title: str) -> str:
    """What stands in place of an empty list. It should teach the next step."""
    return format_html('<div class="empty stack tight"><h2>{}</h2>{}</div>', title, content)


@register.simple_block_tag
def snippet(content: str) -> str:
    """A `pre` element, with a button that copies its text."""
    button = '<button type="button" class="bare" data-copy aria-label="{0}" title="{0}">{1}</button>'
    return format_html('<div class="snippet">{}{}</div>', content, format_html(button, _("Copy"), icon("copy")))


@register.simple_block_tag
def table(content: str, *headings: str, actions: bool = False, **attributes: str) -> str:
    """A table around these rows, which folds on a narrow screen. With `actions`, its last column holds buttons."""
    cells = format_html_join("", "<th>{}</th>", zip(headings))
    last = format_html('<th><span class="unseen">{}</span></th>', _("Actions")) if actions else ""
    html = '<div class="table folding"><table{}><thead><tr>{}{}</tr></thead><tbody>{}</tbody></table></div>'
    return format_html(html, flatatt(attributes), cells, last, content)


@register.simple_tag
def form_error() -> str:
    """Where app.js shows a refusal that belongs to no one field of the form."""
    return mark_safe('<p class="error" role="alert"></p>')


@register.simple_tag
def button_link(view: str, label: str, icon_name: str = "") -> str:
    return format_html('<a class="button" href="{}">{} {}</a>', reverse(view), icon(icon_name), label)


@register.simple_tag
def poll(url: str, seconds: int) -> str:
    """The page's one poll, which keeps its `live` parts up to date."""
    return format_html('<div data-poll hidden hx-get="{}" hx-trigger="every {}s" hx-swap="none"></div>', url, seconds)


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
    is_current = here == url or (view != "home" and here.startswith(url))
    return _link(url, format_html("{} {}", icon(icon_name), label), is_current)


@register.simple_tag(takes_context=True)
def tab(context: template.RequestContext, view: str, label: str) -> str:
    return _link(reverse(view), label, context.request.path == reverse(view))


def _link(url: str, content: str, is_current: bool) -> str:
    return format_html('<a href="{}" aria-current="page">{}</a>' if is_current else '<a href="{}">{}</a>', url, content)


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
