"""The gauges and forecasts of a 0.1.0 database that is upgraded where it stands."""

from datetime import UTC, datetime, timedelta

from tests.support.sample import RELEASED, facts_of, lay_unmigrated, query
from tests.support.site import Site


def test_guessed_accounts_must_be_proved_again_and_our_count_and_the_rate_carry_over(installation):
    def at(**ago):
        return f"'{datetime.now(UTC) - timedelta(**ago):%Y-%m-%d %H:%M:%S}'"

    lay_unmigrated(installation)
    ((pool,),) = query(installation, "SELECT id FROM pools_pool WHERE name = 'TAVILY_API_KEY'")
    ((through_the_pool,),) = query(installation, f"SELECT SUM(credits) FROM ledger_attempt WHERE pool_id = {pool}")
    for statement in [
        f"UPDATE ledger_attempt SET started_at = {at()}",
        "DELETE FROM dashboard_progress",
        "INSERT INTO dashboard_progress (id, folded, searched) SELECT 1, MAX(id), true FROM ledger_attempt",
        # One account, which 0.1.0 has taken for as many as it has keys.
        "INSERT INTO pools_account SELECT id + 100, 'tavily', '', 4000, 700, 700 FROM pools_key",
        f"""UPDATE pools_key SET account_id = id + 100, "grouping" = 'matched', paused = false, used = 0, reported = 0,
            account_reported = 700, account_cap = 4000, read_at = {at()},
            bench = 'spent', benched_until = {at(days=1)}""",
        "DELETE FROM dashboard_sample",
        *(
            "INSERT INTO dashboard_sample (pool_id, at, shape, level, counted, seconds, spent, spent_here) "
            f"VALUES ({pool}, {at(days=days)}, '', 999, 0, 86400, 50, 0)"
            for days in (2, 1, 0)
        ),
    ]:
        query(installation, statement)

    with Site(installation.serve().url, facts_of(RELEASED)["token"]) as site:
        shown, states = site.pool(), site.states()
        forecast = next(one for one in site.api("GET", "forecasts") if one["pool"] == "TAVILY_API_KEY")

    assert len(states) > 1
    assert (shown["remaining"], shown["atLeast"], set(states)) == (3300, True, {"active"})
    assert shown["counted"] == through_the_pool > 0
    assert round(forecast["perDay"]) == 50
