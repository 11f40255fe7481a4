import csv
import html
import io
import re

from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.usage.models import Attempt


def text(answer):
    """What a page says."""
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", answer.text)).split())


def table(answer):
    assert answer.status_code == 200, answer.text
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"), newline="")))


def write(member, outcome="ok", *, after=None, **fields):
    """A ledger row, which follows up another if `after` names one."""
    with write_lock(attempts=1) as (row_id,):
        usual = {"started_at": timezone.now(), "via": "v1", "entry": "e", "fallback": False, "operation": "search"}
        usual |= {"credential": "tvly-…abcd", "credits": int(outcome == "ok"), "milliseconds": 500}
        call_id = after.call_id if after else row_id
        return Attempt.objects.create(pk=row_id, call_id=call_id, member=member, outcome=outcome, **usual | fields)
