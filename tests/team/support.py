"""Signing in, as a browser does it."""

import re
import time

from allauth.mfa.totp.internal import auth as totp

from tests.support.site import PASSWORD, Site


def visitor(site):
    browser = Site(site.url, None)
    browser.get("/accounts/login/")
    return browser


def follow(site, url, name="", password=PASSWORD):
    browser = visitor(site)
    browser.answer = browser.submit(url, name=name, password=password, again=password)
    return browser


def is_signed_in(browser):
    return browser.get("/connect/").status_code == 200


def code_for(secret):
    return totp.format_hotp_value(totp.hotp_value(secret, int(time.time()) // 30))


def add_second_factor(browser, typed=str, password=PASSWORD):
    """Returns its secret. `typed` is how the person types a code."""
    browser.submit("/accounts/reauthenticate/", htmx=False, password=password)
    secret = re.search(r"\b([A-Z2-7]{32})\b", browser.get("/accounts/2fa/activate/").text)[1]
    assert browser.submit("/accounts/2fa/activate/", htmx=False, code=typed(code_for(secret))).status_code == 302
    return secret


def change_password(browser, new, old=PASSWORD):
    answer = browser.submit("/accounts/password/", htmx=False, oldpassword=old, password1=new, password2=new)
    assert answer.status_code == 302
