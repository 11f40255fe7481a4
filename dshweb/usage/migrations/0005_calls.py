"""Give each call a row of its own. Until now its attempts only shared a `call_id`."""

import logging
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.models import F, Max, Min, Q

log = logging.getLogger(__name__)

IDS_AT_ONCE = 100_000
IS_FAILURE = ~Q(outcome="ok") & ~Q(outcome="pending")
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False}
OLD_INDEXES = ["attempts_by_entry", "attempts_by_member", "attempts_by_outcome", "attempts_by_key", "failed_attempts"]

COPY_CALLS = """
    INSERT INTO ledger_call (id, started_at, member_id, token_name, via, operation, attempted, entry, outcome, milliseconds)
    SELECT ends.call_id, opening.started_at, opening.member_id, '', opening.via, opening.operation, TRUE,
        closing.entry, closing.outcome, CASE WHEN closing.outcome = 'ok' THEN closing.milliseconds ELSE 0 END
    FROM (
        SELECT call_id, MIN(id) AS first_id, MAX(id) AS last_id FROM ledger_attempt
        WHERE call_id >= %s AND call_id < %s GROUP BY call_id
    ) ends
    JOIN ledger_attempt opening ON opening.id = ends.first_id
    JOIN ledger_attempt closing ON closing.id = ends.last_id
"""


def recount_straddling_calls(apps: Any, schema_editor: Any) -> None:
    """A call whose first attempts are in the totals, but not its last, stands there as a failure that it may not be.

    Take it out of the totals, and give it an id that the next roll-up will reach.
    """
    attempts, totals = apps.get_model("ledger", "Attempt").objects, apps.get_model("ledger", "Total").objects
    progress = apps.get_model("ledger", "RollupProgress").objects.first()
    last_id = progress.last_id if progress else 0
    straddling = attempts.filter(pk__gt=last_id, call__lte=last_id).values_list("call").annotate(Min("pk"))
    for call_id, new_id in list(straddling):
        if counted := attempts.filter(IS_FAILURE, call=call_id, pk__lte=last_id).order_by("pk").last():
            hour: datetime = counted.started_at.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
            periods = Q(span="hour", start=hour) | Q(span="day", start=hour.replace(hour=0))
            cells = totals.filter(periods, member__in=[0, counted.member_id], entry__in=["*", counted.entry])
            cells.update(calls=F("calls") - 1, failures=F("failures") - 1)
        attempts.filter(call=call_id).update(call=new_id)


def copy_calls(apps: Any, schema_editor: Any) -> None:
    attempts = apps.get_model("ledger", "Attempt").objects
    ids, total, done = attempts.aggregate(first=Min("call"), last=Max("call")), attempts.count(), 0
    for start in range(ids["first"], ids["last"] + 1, IDS_AT_ONCE) if total else ():
        schema_editor.execute(COPY_CALLS, [start, start + IDS_AT_ONCE])
        done += attempts.filter(call__gte=start, call__lt=start + IDS_AT_ONCE).count()
        log.info("Upgrading the ledger: %s of %s rows copied", f"{done:,}", f"{total:,}")


def announce(step: str) -> migrations.RunPython:
    def report(apps: Any, schema_editor: Any) -> None:
        if apps.get_model("ledger", "Attempt").objects.exists():
            log.info("Upgrading the ledger: %s", step)

    return migrations.RunPython(report)


class Migration(migrations.Migration):
    dependencies = [("ledger", "0004_adopt_totals"), ("team", "0003_link_keeps_tokens")]

    operations = [
        announce("giving each call a row of its own"),
        migrations.RenameField("rollupprogress", "folded", "last_id"),
        migrations.CreateModel(
            "Call",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("started_at", models.DateTimeField(db_index=True)),
                ("member", models.ForeignKey(settings.AUTH_USER_MODEL, db_index=False, related_name="+", **UNCHECKED)),
                ("token", models.ForeignKey("team.Token", null=True, db_index=False, related_name="+", **UNCHECKED)),
                ("token_name", models.CharField(max_length=64)),
                ("via", models.CharField(max_length=16)),
                ("operation", models.CharField(max_length=16)),
                ("attempted", models.BooleanField()),
                ("entry", models.CharField(max_length=128)),
                ("outcome", models.CharField(max_length=24)),
                ("milliseconds", models.IntegerField()),
            ],
        ),
        *(migrations.RemoveIndex("attempt", name) for name in [*OLD_INDEXES, "follow_up_attempts"]),
        migrations.AlterField("attempt", "started_at", models.DateTimeField()),
        # The column `call_id` stays as it is. Only Django's idea of it changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveField("attempt", "call_id"),
                migrations.AddField(
                    "attempt",
                    "call",
                    models.ForeignKey("ledger.Call", db_index=False, related_name="attempts", **UNCHECKED),
                ),
            ]
        ),
        migrations.AddIndex("attempt", models.Index(fields=["call"], name="attempts_by_call")),
        migrations.RunPython(recount_straddling_calls),
        migrations.RunPython(copy_calls),
        announce("removing the columns that were copied"),
        *(migrations.RemoveField("attempt", name) for name in ["member", "via", "operation"]),
        announce("building its indexes"),
        migrations.AddIndex("attempt", models.Index(fields=["entry", "call"], name="attempts_by_entry")),
        migrations.AddIndex("attempt", models.Index(fields=["key", "call"], name="attempts_by_key")),
        migrations.AddIndex(
            "attempt", models.Index(fields=["outcome", "call"], name="failed_attempts_by_outcome", condition=IS_FAILURE)
        ),
        migrations.AddIndex("call", models.Index(fields=["member", "id"], name="calls_by_member")),
        migrations.AddIndex("call", models.Index(fields=["id"], name="failed_calls", condition=IS_FAILURE)),
        migrations.AddIndex(
            "call", models.Index(fields=["id"], name="unattempted_calls", condition=Q(attempted=False))
        ),
    ]
