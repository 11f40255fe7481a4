from typing import Any

from django.apps import AppConfig
from django.dispatch import receiver


class TeamConfig(AppConfig):
    name = "dshweb.team"

    def ready(self) -> None:
        """When a member changes their password or second factor on allauth's pages, record it in the audit log."""
        from allauth.account.signals import password_changed
        from allauth.mfa.signals import authenticator_added, authenticator_removed, authenticator_reset

        from dshweb.core.db.locks import write_lock
        from dshweb.team import audit, links

        actions = {
            password_changed: "member.password",
            authenticator_added: "member.add_factor",
            authenticator_removed: "member.remove_factor",
            authenticator_reset: "member.renew_factor",
        }

        @receiver(list(actions), weak=False)
        def record(signal: Any, user: Any, authenticator: Any = None, **details: Any) -> None:
            with write_lock():
                audit.record(user, actions[signal], user.name, authenticator.type if authenticator else "")
                links.withdraw_password_link(user)
