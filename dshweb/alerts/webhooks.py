"""Adding and deleting webhooks. Whoever has a webhook's URL can post to it, so it is kept like a key."""

from django.conf import settings
from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from dshweb.alerts.models import Delivery, Incident, Webhook, WebhookEvent, WebhookFormat
from dshweb.core.db.locks import write_lock
from dshweb.core.environment import origin_of
from dshweb.core.errors import ConflictError, InvalidInputError, must_exist
from dshweb.core.outbound import guard
from dshweb.team import audit, labels
from dshweb.team.models import Member

MAX_WEBHOOKS = 20
MAX_LENGTH = 2000


def list_webhooks() -> QuerySet[Webhook]:
    return Webhook.objects.annotate(waiting=Count("deliveries")).order_by("name")


def get(webhook_id: int) -> Webhook:
    return must_exist(list_webhooks().filter(pk=webhook_id).first(), _("There is no such webhook."))


def add(name: str, format: str, url: str, secret: str, language: str, *, by: Member) -> Webhook:
    """The new webhook is told of the open incidents, so that it never hears of only their end."""
    name, url, secret = name.strip(), url.strip(), secret.strip()
    problems = {
        "name": _name_problem(name, secret),
        "format": "" if format in WebhookFormat.values else _("Choose a format."),
        "url": _url_problem(url),
        "secret": _secret_problem(secret, format),
        "language": "" if language in dict(settings.LANGUAGES) else _("Choose a language."),
    }
    if problems := {field: problem for field, problem in problems.items() if problem}:
        raise InvalidInputError(" ".join(problems.values()), problems)
    with write_lock():
        if Webhook.objects.filter(name=name).exists():
            raise ConflictError(_("The name %(name)s is taken.") % {"name": name}, field="name")
        if Webhook.objects.count() >= MAX_WEBHOOKS:
            raise InvalidInputError(_("There can be %(most)d webhooks. Delete one first.") % {"most": MAX_WEBHOOKS})
        webhook = Webhook.objects.create(name=name, format=format, language=language, signed=bool(secret))
        webhook.seal(url, secret)  # a ciphertext is bound to its row, so the row comes first
        webhook.save()
        Delivery.objects.bulk_create(
            Delivery(webhook=webhook, incident=incident, event=WebhookEvent.OPENED)
            for incident in Incident.objects.filter(closed_at=None).order_by("pk")
        )
        audit.record(by, "webhook.add", name, format)
    return webhook


def delete(webhook_id: int, *, by: Member) -> Webhook:
    with write_lock():
        webhook = get(webhook_id)
        webhook.delete()
        audit.record(by, "webhook.delete", webhook.name)
    return webhook


def _name_problem(name: str, secret: str) -> str:
    if "://" in name or (secret and secret in name):
        return _("That name looks like a URL or a secret, and names are not encrypted.")
    return labels.label_problem(name) if name else _("Give the webhook a name of up to 64 characters.")


def _url_problem(url: str) -> str:
    origin = origin_of(url) if len(url) <= MAX_LENGTH else None
    if origin is None:
        return _("The URL must be an HTTP(S) address without credentials.")
    if not (guard.is_trusted(origin) or guard.is_public_https(origin)):
        return _("The URL is plain HTTP or a private address, and its origin is not in DSHWEB_TRUSTED_UPSTREAMS.")
    return ""


def _secret_problem(secret: str, format: str) -> str:
    if secret and format == WebhookFormat.SLACK:
        return _("Slack's webhooks take no signing secret.")
    if len(secret) > MAX_LENGTH or not secret.isprintable():
        return _("The signing secret must be one line of up to %(most)d characters.") % {"most": MAX_LENGTH}
    return ""
