"""Every URL, as each role and as nobody. A new URL fails here until it is given a line below."""

import re

import pytest
from django.urls import URLResolver, get_resolver

from dshweb.api import api
from tests.support.site import Site

ROLES = ["nobody", "member", "editor", "admin"]

# The least role that each page, by its name, and each API operation, by its function's name, lets in.
LEAST = {
    "nobody": """
        health setup join account_login account_logout account_inactive mfa_authenticate openapi-json set_language
    """,
    "member": """
        home entries pools connect token-revoke token-dismiss account account_change_password account_reauthenticate
        mfa_index mfa_reauthenticate mfa_activate_totp mfa_deactivate_totp mfa_view_recovery_codes
        mfa_generate_recovery_codes openapi-view
        list_pools get_me list_tokens create_token revoke_token
        activity activity-csv days days-csv alerts machines machine-forget
        get_status
        get_usage list_daily_totals list_forecasts list_calls export_calls list_alerts list_machines forget_machine
    """,
    "editor": """
        entry-new entry entry-check entry-live entry-probe entry-switch entry-delete pool pool-live
        list_plugins list_entries create_entry get_entry switch_entry delete_entry mutate probe_entry get_pool
        plugins entry-part entry-find entry-history entry-restore entry-export setup-import setup-preview
        list_revisions restore export_entry import_setup
    """,
    "admin": """
        pool-strategy pool-rate
        pool-refresh pool-test pool-answer pool-delete keys-preview keys-add key key-arrange key-reinstate
        key-live key-replace key-regroup key-delete origins origin-withdraw team invite link-withdraw member
        member-reset member-remove link-dismiss
        change_pool delete_pool add_keys change_key delete_key refresh_pool list_members get_member change_member
        remove_member list_member_tokens reset_password invite
        audit audit-csv webhooks webhook-test webhook-delete plugin-import plugin-remove entry-share
        list_audit_events export_audit_events list_webhooks add_webhook test_webhook delete_webhook
        add_plugin import_dump remove_plugin share_entry
    """,
}
RULES = {name: role for role, names in LEAST.items() for name in names.split()}


def urls():
    """The name, method and path of everything that Django serves. Its arguments name nothing that exists."""

    def walk(patterns, prefix):
        for pattern in patterns:
            route = prefix + str(pattern.pattern)
            if isinstance(pattern, URLResolver):
                yield from walk(pattern.url_patterns, route)
            else:
                yield pattern.name, re.sub(r"<[^>]+>", "987654", route)

    operations = {}
    for path, methods in api.get_openapi_schema(path_prefix="/api/v1/")["paths"].items():
        for method, operation in methods.items():
            name = operation["summary"].lower().replace(" ", "_")
            operations[name, method.upper(), re.sub(r"{[^}]+}", "987654", path)] = None
    in_api = {path for _name, _method, path in operations}
    pages = [(name, path) for name, path in walk(get_resolver().url_patterns, "/") if path not in in_api | {"/api/v1/"}]
    return [*operations, *((name, method, path) for name, path in pages for method in ("GET", "POST"))]


def test_every_url_has_a_rule():
    assert {name for name, _method, _path in urls()} == set(RULES)


@pytest.mark.parametrize("role", ROLES)
def test_each_role_gets_in_exactly_where_the_rules_say(site, role):
    script = Site(site.url, None) if role == "nobody" else site.as_new(role, "walker")
    browser = Site(site.url, None) if role == "nobody" else site.signed_in("walker")
    browser.get("/accounts/login/")
    wrong = []

    for name, method, path in sorted(urls(), key=lambda url: url[0] == "account_logout"):
        if path.startswith("/api/") and not name.startswith("openapi"):
            answer = script.request(method, path, json={})
        else:
            answer = browser.submit(path, htmx=False) if method == "POST" else browser.get(path)
        sent_to_sign_in = answer.status_code == 302 and "/login/?next=" in answer.headers["Location"]
        let_in = (answer.status_code not in (401, 403) or "your password" in answer.text) and not sent_to_sign_in
        if let_in != (ROLES.index(role) >= ROLES.index(RULES[name])) or answer.status_code >= 500:
            wrong.append((name, method, answer.status_code))

    assert wrong == []


def test_a_sign_in_does_not_open_the_api_nor_a_token_the_pages(site):
    assert site.signed_in().get("/api/v1/entries").status_code == 401
    assert site.get("/entries/").status_code == 302
