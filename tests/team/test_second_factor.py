"""The page that asks for a code."""

import re

import pytest

from tests.team.support import add_second_factor, code_for, is_signed_in

ASK = "/accounts/2fa/authenticate/"


def test_cancelling_leads_back_to_the_sign_in_form(site):
    add_second_factor(site.signed_in())
    halfway = site.signed_in()

    halfway.submit("/accounts/logout/", htmx=False, next="/accounts/login/")

    assert 'name="password"' in halfway.get("/accounts/login/").text
    assert not is_signed_in(halfway)


@pytest.mark.parametrize(
    "typed",
    [
        lambda code: f"{code[:3]} {code[3:]}",
        lambda code: f"{code[:4]}-{code[4:]}\u00a0",
        lambda code: "".join(chr(ord(digit) + 0xFEE0) for digit in code),
    ],
    ids=["space", "hyphen", "full-width"],
)
def test_a_code_is_taken_as_people_type_it(site, typed):
    first = site.signed_in()
    secret = add_second_factor(first, typed)
    recovery, another = re.findall(r"\b\d{8}\b", first.get("/accounts/2fa/codes/").text)[:2]

    for code in code_for(secret), recovery:
        browser = site.signed_in()
        browser.submit(ASK, htmx=False, code=typed(code))
        assert is_signed_in(browser)
    assert browser.submit("/accounts/2fa/reauthenticate/", htmx=False, code=typed(another)).status_code == 302


def test_it_says_what_to_do_without_the_phone(site):
    add_second_factor(site.signed_in())

    assert "recovery codes" in site.signed_in().get(ASK).text
