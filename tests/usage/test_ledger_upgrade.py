"""The ledger of 0.1.0, which had only attempts, becomes calls with their attempts."""

from datetime import UTC, datetime

from tests.support.sample import RELEASED, facts_of, lay_unmigrated, query
from tests.support.site import Site

COLUMNS = (
    "id, call_id, started_at, member_id, via, entry, fallback, operation, credential, outcome, milliseconds, credits"
)
ATTEMPTS = [  # the id, its call, the entry, the outcome and the credits
    (1, 1, "a", "wrong_key", 0),
    (2, 2, "", "no_provider", 0),
    (3, 1, "a", "ok", 1),
    (4, 4, "a", "timeout", 1),  # the totals end here, in the middle of this call
    (5, 5, "a", "outage", 0),
    (6, 4, "b", "ok", 2),
]
TOTALS = {"*": (3, 2, 1, 2), "a": (2, 1, 1, 2), "": (1, 1, 0, 0)}  # calls, failures, answers and credits by entry


def test_each_call_is_counted_once_even_one_that_was_half_in_the_totals(installation):
    lay_unmigrated(installation)
    now = datetime.now(UTC)
    [(admin,)] = query(installation, "SELECT id FROM team_member WHERE name = 'admin'")
    statements = [
        "DELETE FROM ledger_attempt",
        "DELETE FROM dashboard_total",
        "UPDATE dashboard_progress SET folded = 4",
    ]
    for pk, call, entry, outcome, credits in ATTEMPTS:
        values = (
            f"{pk}, {call}, '{now:%F %T}', {admin}, 'dsh', '{entry}', false, 'search', '', '{outcome}', 100, {credits}"
        )
        statements.append(f"INSERT INTO ledger_attempt ({COLUMNS}) VALUES ({values})")
    for entry, figures in TOTALS.items():
        for member in 0, admin:
            statements.append(
                "INSERT INTO dashboard_total "
                "(span, start, member, entry, calls, failures, answers, credits, milliseconds, latencies) "
                f"VALUES ('day', '{now:%F} 00:00:00', {member}, '{entry}', {str(figures)[1:-1]}, 100, '{{}}')"
            )
    for statement in statements:
        query(installation, statement)

    server = installation.serve()
    with Site(server.url, facts_of(RELEASED)["token"]) as site:
        calls, usage = site.api("GET", "calls")["calls"], site.api("GET", "usage?range=7d")

    assert "Upgrading the ledger: 6 of 6 rows copied" in server.output
    assert [(call["outcome"], [attempt["id"] for attempt in call["attempts"]]) for call in calls] == [
        ("ok", [4, 6]),
        ("outage", [5]),
        ("no_provider", [2]),
        ("ok", [1, 3]),
    ]
    assert {(attempt["member"], attempt["via"]) for call in calls for attempt in call["attempts"]} == {("admin", "dsh")}
    assert (usage["calls"], usage["failures"], usage["credits"]) == (4, 2, 4)
    by_entry = {row["entry"]: (row["calls"], row["failures"], row["credits"]) for row in usage["entries"]}
    assert by_entry == {"a": (2, 1, 2), "b": (1, 0, 2), "": (1, 1, 0)}
