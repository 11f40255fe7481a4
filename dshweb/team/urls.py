from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp import views as totp
from django.views.i18n import set_language

from dshweb.core.views.access import ANYONE, BOTH, POST, SEE, TEAM, page
from dshweb.team import views

urlpatterns = [
    page("connect/", views.show_connect, "connect", SEE, BOTH),
    page("tokens/<int:token_id>/revoke/", views.revoke_token, "token-revoke", SEE, POST),
    page("tokens/<int:token_id>/dismiss/", views.dismiss_token, "token-dismiss", SEE, POST),
    page("team/", views.list_members, "team", TEAM),
    page("team/invite/", views.invite_member, "invite", TEAM, POST),
    page("team/links/<int:link_id>/withdraw/", views.withdraw_link, "link-withdraw", TEAM, POST),
    page("team/links/<int:link_id>/dismiss/", views.dismiss_link, "link-dismiss", TEAM, POST),
    page("team/members/<name>/", views.show_member, "member", TEAM, BOTH),
    page("team/members/<name>/reset/", views.reset_password, "member-reset", TEAM, POST),
    page("team/members/<name>/remove/", views.remove_member, "member-remove", TEAM, POST),
    # Signing in. These are the only views of allauth's that are served.
    page("setup/<code>/", views.join, "setup", ANYONE, BOTH),
    page("join/<code>/", views.join, "join", ANYONE, BOTH),
    page("accounts/login/", account.login, "account_login", ANYONE, BOTH),
    page("accounts/2fa/authenticate/", mfa.authenticate, "mfa_authenticate", ANYONE, BOTH),
    page("accounts/inactive/", account.account_inactive, "account_inactive", ANYONE),
    page("accounts/", views.show_account, "account", SEE),
    page("language/", set_language, "set_language", ANYONE, POST),
    page("accounts/logout/", account.logout, "account_logout", ANYONE, BOTH),  # also cancels a half-done sign-in
    page("accounts/password/", account.password_change, "account_change_password", SEE, BOTH),
    page("accounts/reauthenticate/", account.reauthenticate, "account_reauthenticate", SEE, BOTH),
    page("accounts/2fa/", mfa.index, "mfa_index", SEE),
    page("accounts/2fa/reauthenticate/", mfa.reauthenticate, "mfa_reauthenticate", SEE, BOTH),
    page("accounts/2fa/activate/", totp.activate_totp, "mfa_activate_totp", SEE, BOTH),
    page("accounts/2fa/deactivate/", totp.deactivate_totp, "mfa_deactivate_totp", SEE, BOTH),
    page("accounts/2fa/codes/", recovery.view_recovery_codes, "mfa_view_recovery_codes", SEE),
    page("accounts/2fa/codes/new/", recovery.generate_recovery_codes, "mfa_generate_recovery_codes", SEE, BOTH),
]
