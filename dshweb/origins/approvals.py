from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.environment import origin_of
from dshweb.core.errors import InvalidInputError
from dshweb.core.outbound import guard
from dshweb.origins.models import ApprovedOrigin
from dshweb.team import audit
from dshweb.team.models import Member


def approve(vendor_id: str, url: str, *, by: Member) -> None:
    """The caller must first have asked for the admin's password again."""
    origin = origin_of(url.strip())
    if origin is None or len(origin) > 300 or not guard.is_public_https(origin):
        problem = _("Give a public HTTPS address. Any other can be allowed only in DSHWEB_TRUSTED_UPSTREAMS.")
        raise InvalidInputError(problem, field="origin")
    with write_and_notify_workers():
        _row, new = ApprovedOrigin.objects.get_or_create(vendor=vendor_id, origin=origin, defaults={"approved_by": by})
        if new:
            audit.record(by, "origin.approve", origin, vendor_id)


def withdraw(origin_id: int, *, by: Member) -> None:
    with write_and_notify_workers():
        for row in ApprovedOrigin.objects.filter(pk=origin_id):
            row.delete()
            audit.record(by, "origin.withdraw", row.origin, row.vendor)
