from functools import partial
from typing import Any

from django.apps import AppConfig


class TeamConfig(AppConfig):
    name = "dshweb.team"

    def ready(self) -> None:
        """When a member changes their password or second factor on allauth's pages, record it in the audit log."""
        from allauth.account.signals import password_changed
        from allauth.mfa.signals import authenticator_added, authenticator_removed, authenticator_reset

        from dshweb.core.db.locks import write_lock
        from dshweb.team import audit, links

        def record(action: str, user: Any, authenticator: Any = None, **details: Any) -> None:
            with write_lock():
                audit.record(user, action, user.name, authenticator.type if authenticator else "")
                links.withdraw_password_link(user)

        password_changed.connect(partial(record, "member.password"), weak=False)
        authenticator_added.connect(partial(record, "member.add_factor"), weak=False)
        authenticator_removed.connect(partial(record, "member.remove_factor"), weak=False)
        authenticator_reset.connect(partial(record, "member.renew_factor"), weak=False)
