import csv
import html
import io
import re

from django.utils import timezone

from dshweb.core.db.locks import write_lock
from dshweb.usage.models import Attempt, Call


def text(answer):
    """What a page says."""
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", answer.text)).split())


def table(answer):
    assert answer.status_code == 200, answer.text
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"), newline="")))


def write(member, outcome="ok", *, after=None, via="v1", operation="search", **fields):
    """An attempt, with a call of its own unless it follows up the attempt that `after` names."""
    with write_lock(ledger_ids=1) as (row_id,):
        usual = {"started_at": timezone.now(), "entry": "e", "fallback": False, "credential": "tvly-…abcd"}
        usual |= {"credits": int(outcome == "ok"), "milliseconds": 500}
        attempt = Attempt(pk=row_id, outcome=outcome, **usual | fields)
        call = Call(
            pk=row_id, started_at=attempt.started_at, member=member, via=via, operation=operation, attempted=True
        )
        attempt.call = after.call if after else call
        attempt.call.entry, attempt.call.outcome = attempt.entry, outcome
        attempt.call.milliseconds = attempt.milliseconds if outcome == "ok" else 0
        attempt.call.save()
        attempt.save()
        return attempt
