"""Which keys share an account. One account is never counted twice."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from dshweb.pools import usage_reports
from dshweb.pools.models import Key
from dshweb.search import usage_checks
from providers.results import UsageReport
from providers.simulation import SimulatedAccount
from tests.pools.support import accounts_in, check_usage, figures
from tests.support.usage import text

DEEPSEEK = "DEEPSEEK_API_KEY"


def test_keys_of_one_account_are_counted_once_and_neither_is_unlimited(site, tavily):
    shared = SimulatedAccount(1000)
    site.add_entry(tavily, tavily.add_key(account=shared, used=300), tavily.add_key(account=shared, used=200))

    pool = site.refresh()

    assert figures(pool) == (500, 1000, 500, True)
    assert [key["remaining"] for key in pool["keys"]] == [500, 500]


def test_equal_figures_that_do_not_fit_are_two_accounts(site, tavily):
    site.add_entry(tavily, tavily.add_key(used=500), tavily.add_key(used=500))

    assert figures(site.refresh()) == (1000, 2000, 1000, False)


def test_our_own_calls_between_two_usage_checks_are_allowed_for(site, tavily):
    shared = SimulatedAccount(1000)
    first, second = tavily.add_key(account=shared, used=300), tavily.add_key(account=shared, used=200)
    site.add_entry(tavily, first)
    site.run(usage_checks.run_due_checks)
    site.statuses(4)

    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": second})
    site.run(usage_checks.run_due_checks)

    assert [request.key for request in tavily.calls("/usage")] == [first, second]
    assert figures(site.pool()) == (504, 1000, 496, True)


@pytest.mark.parametrize(("shared", "left", "groups"), [(True, 997, [0, 0, 0]), (False, 2997, [0, 1, 2])])
def test_unused_keys_count_once_as_at_least_until_use_tells_them_apart(site, tavily, shared, left, groups):
    account = SimulatedAccount(1000) if shared else None
    site.add_entry(tavily, *(tavily.add_key(account=account) for _ in range(3)))
    assert figures(site.refresh()) == (0, 1000, 1000, True)

    site.statuses(3)
    assert site.pool()["remaining"] == 997
    pool = site.refresh()

    assert (pool["remaining"], pool["atLeast"], accounts_in(pool)) == (left, shared, groups)


@pytest.mark.parametrize(("shared", "left"), [("true", 1000), ("false", 2000)])
def test_one_click_answers_the_question_for_good(site, tavily, shared, left):
    site.add_entry(tavily, tavily.add_key(), tavily.add_key())
    account = site.refresh()["keys"][0]["account"]
    browser = site.signed_in()
    assert "Are these keys on one account?" in browser.get("/pools/TAVILY_API_KEY/").text

    browser.submit("/pools/TAVILY_API_KEY/answer/", account=account, shared=shared)

    assert figures(site.refresh())[2:] == (left, False)
    assert "Are these keys on one account?" not in browser.get("/pools/TAVILY_API_KEY/").text


def test_an_admin_can_correct_a_group_either_way(site, tavily):
    site.add_entry(tavily, *(tavily.add_key(account=SimulatedAccount(1000, used=400), used=100) for _ in range(2)))
    pool = site.refresh()
    assert pool["remaining"] == 500  # two accounts that happen to look like one

    site.change_key(1, sharesAccountWith=None)
    assert site.refresh()["remaining"] == 1000
    site.change_key(1, sharesAccountWith=pool["keys"][0]["id"])
    assert site.refresh()["remaining"] == 500


def test_groups_outlast_the_reset_that_makes_all_accounts_look_alike(clock, site, tavily):
    shared = SimulatedAccount(1000)
    keys = [tavily.add_key(account=shared, used=30), tavily.add_key(account=shared, used=20), tavily.add_key(used=45)]
    site.add_entry(tavily, *keys)
    site.refresh()

    clock.move_to(datetime(2027, 4, 1, 9, tzinfo=UTC))
    for key in tavily.keys.values():
        key.used = key.account.used = 0
    pool = site.refresh()

    assert (figures(pool), accounts_in(pool)) == ((0, 2000, 2000, True), [0, 0, 2])


class TestOneAccountIsNeverCountedTwice:
    @pytest.fixture
    def shared(self):
        return SimulatedAccount(1000)

    def test_when_one_key_is_checked_again_before_the_other(self, site, tavily, shared):
        site.add_entry(tavily, *(keys := [tavily.add_key(account=shared) for _ in range(2)]))
        site.refresh()
        site.statuses(20)
        for _ in range(2):
            check_usage(site, 0, tavily, keys[0])

        assert site.pool()["remaining"] == 980

    def test_when_a_key_is_added_long_after_and_the_account_was_used_elsewhere(self, clock, site, tavily, shared):
        site.add_entry(tavily, tavily.add_key(account=shared, used=300))
        site.refresh()
        clock.shift(timedelta(minutes=2))
        site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key(account=shared, used=200)})

        site.run(usage_checks.run_due_checks)
        assert figures(site.pool())[2:] == (500, True)
        assert figures(site.refresh())[2:] == (500, True)

    def test_when_it_is_used_elsewhere_between_every_two_usage_checks(self, site, tavily, shared):
        site.add_entry(tavily, *(keys := [tavily.add_key(account=shared, used=50) for _ in range(2)]))
        for index in 0, 1, 0, 1:
            shared.used += 1
            check_usage(site, index, tavily, keys[index])

        assert figures(site.pool())[2:] == (896, True)

    def test_when_two_workers_store_their_reports_out_of_order(self, site, tavily, shared):
        site.add_entry(tavily, *(keys := [tavily.add_key(account=shared, used=50) for _ in range(2)]))
        asked_first = timezone.now()
        tavily.keys[keys[1]].pay(20)
        check_usage(site, 1, tavily, keys[1])

        late = Key.objects.select_related("pool").get(position=0)
        usage_reports.record(late, UsageReport(50, None, 100, 1000), asked_first, {})

        assert site.pool()["remaining"] == 880

    def test_when_the_vendors_counts_disagree_a_little_or_the_plan_changes(self, site, tavily, shared):
        site.add_entry(tavily, *(keys := [tavily.add_key(account=shared, used=250) for _ in range(2)]))
        site.refresh()
        tavily.keys[keys[0]].used += 2
        assert site.refresh()["remaining"] == 500

        shared.limit = 4000
        check_usage(site, 0, tavily, keys[0])
        assert site.pool()["remaining"] == 3500


def test_different_figures_prove_nothing_while_others_may_be_using_the_account(site, tavily):
    account = SimulatedAccount(4000, used=700)
    site.add_entry(tavily, tavily.add_key(account=account))
    site.run(usage_checks.run_due_checks)
    account.used += 6
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key(account=account)})

    site.run(usage_checks.run_due_checks)

    assert figures(site.pool()) == figures(site.refresh()) == (706, 4000, 3294, True)


@pytest.mark.parametrize("change", ["reset", "larger plan"])
def test_one_change_between_two_keys_usage_checks_does_not_part_them(clock, site, tavily, change):
    account = SimulatedAccount(1000)
    site.add_entry(tavily, first := tavily.add_key(account=account, used=500))
    site.run(usage_checks.run_due_checks)
    if change == "reset":
        tavily.keys[first].pay(-500)
    else:
        account.limit = 4000
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key(account=account, used=30)})

    for _round in range(3):
        site.run(usage_checks.run_due_checks)
        assert site.pool()["remaining"] == account.limit - account.used
        clock.shift(timedelta(minutes=6))
    assert accounts_in(site.pool()) == [0, 0]


def test_background_usage_checks_prove_many_used_accounts_apart_in_two_rounds(clock, site, tavily):
    site.add_entry(tavily, *(tavily.add_key(used=100 + n) for n in range(18)))

    site.run(usage_checks.run_due_checks)
    assert figures(site.pool())[2:] == (900, True)
    clock.shift(timedelta(minutes=6))
    site.run(usage_checks.run_due_checks)

    assert figures(site.pool())[2:] == (18 * 900 - sum(range(18)), False)


def test_a_key_that_may_be_on_another_account_does_not_reach_the_one_it_is_listed_with(site, tavily):
    second_account = SimulatedAccount(1000)
    site.add_entry(tavily, tavily.add_key(used=100), tavily.add_key(account=second_account, used=100))
    site.refresh()
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key(account=second_account)})
    assert accounts_in(site.refresh()) == [0, 1, 0]

    assert site.change_key(0, paused=True)["remaining"] == 900


def test_an_answer_is_only_for_the_keys_that_were_asked_about(site, tavily):
    site.add_entry(tavily, tavily.add_key(), tavily.add_key())
    account, browser = site.refresh()["keys"][0]["account"], site.signed_in()
    seen = re.search(r'name="seen" value="(\w{16})"', browser.get("/pools/TAVILY_API_KEY/").text)[1]
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})
    site.refresh()

    answer = browser.submit("/pools/TAVILY_API_KEY/answer/", account=account, shared="false", seen=seen)

    assert (answer.status_code, site.pool()["remaining"]) == (409, 1000)


@pytest.mark.parametrize("used", [(500, 0), (0, 500), (500, 100), (100, 500)])
def test_accounts_whose_usage_is_far_apart_are_told_apart_at_once(site, tavily, used):
    site.add_entry(tavily, *(tavily.add_key(account=SimulatedAccount(1000, used=credits)) for credits in used))

    for _round in range(2):
        site.run(usage_checks.run_due_checks)

    assert figures(site.pool())[2:] == (2000 - sum(used), False)


def test_a_key_that_only_seems_to_be_apart_is_asked_about_by_itself(site, tavily):
    site.add_entry(tavily, tavily.add_key(used=20))
    site.refresh()
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})
    site.refresh()
    pool, browser = site.pool(), site.signed_in()
    assert accounts_in(pool) == [0, 1]
    assert f"Is {pool['keys'][1]['masked']} on an account of its own?" in text(browser.get("/pools/TAVILY_API_KEY/"))

    browser.submit("/pools/TAVILY_API_KEY/answer/", account=pool["keys"][1]["account"], shared="false")

    assert figures(site.pool())[2:] == (1980, False)


def test_a_fresh_key_beside_a_spent_one_counts_once_it_is_used(clock, site, tavily):
    site.add_entry(tavily, tavily.add_key(account=SimulatedAccount(1000, used=300), used=700))
    site.refresh()
    site.api("POST", "pools/TAVILY_API_KEY/keys", {"text": tavily.add_key()})
    for _round in range(3):
        assert site.statuses(10) == [200] * 10
        clock.shift(timedelta(minutes=10))
        site.run(usage_checks.run_due_checks)

    assert site.pool()["remaining"] == 970


def test_an_answer_about_a_key_does_not_outlast_its_refusal(clock, site, simulate):
    deepseek, account = simulate("deepseek"), SimulatedAccount(5000)
    site.add_entry(deepseek, first := deepseek.add_key(account=account), plugin="web-search-deepseek")
    site.refresh(DEEPSEEK)
    site.change_key(0, DEEPSEEK, sharesAccountWith=None)
    suspended = deepseek.keys.pop(first)
    site.refresh(DEEPSEEK)
    site.api("POST", f"pools/{DEEPSEEK}/keys", {"text": deepseek.add_key(account=account)})
    site.refresh(DEEPSEEK)

    deepseek.keys[first] = suspended
    clock.shift(timedelta(hours=2))

    assert (site.refresh(DEEPSEEK)["remaining"], site.states(DEEPSEEK)) == (50, ["active", "active"])
