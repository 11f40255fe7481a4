"""/healthz, for a load balancer."""

import shutil

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from dshweb.core.db.locks import write_lock

LEAST_FREE_BYTES = 1024 * 1024  # with less, the small write below can pass while a search's fails


def health(request: HttpRequest) -> HttpResponse:
    """Healthy means able to write, as every search must. A full or read-only database still answers reads."""
    if connection.vendor == "sqlite" and shutil.disk_usage(settings.DATA_DIR).free < LEAST_FREE_BYTES:
        return JsonResponse({"status": "disk full"}, status=503)
    try:
        with write_lock(ledger_ids=1):  # use up a ledger id, since SQLite skips a write that changes nothing
            return JsonResponse({"status": "ok"})
    except DatabaseError:
        return JsonResponse({"status": "database unavailable"}, status=503)
